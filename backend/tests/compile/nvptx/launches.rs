//! The attributes that constrain a launch, in the compiler and in the simulator.

use tdl_backend::run::Launch;

use super::{make_kernel, make_options, run_ptx};

/// Launches `grid` blocks of `block` threads. Each block stores its cluster's index times 16 plus its rank there.
fn launch_kernel(attributes: &str, grid: u32, block: u32) -> Result<Vec<u32>, String> {
    let body = "%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
        %cluster = call i32 @llvm.nvvm.read.ptx.sreg.clusterid.x()
        %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
        %high = shl i32 %cluster, 4
        %value = or i32 %high, %rank
        %address = getelementptr i32, ptr addrspace(1) %buffer, i32 %block
        store i32 %value, ptr addrspace(1) %address";
    let ptx = crate::compile(&make_kernel(attributes, body), &make_options("sm_90", "+ptx90"));
    run_ptx(&ptx, &Launch::new("k", grid, block), &[99; 4])
}

#[test]
fn blocks_are_clusters_changes_the_unit_of_the_grid() {
    let clusters = r#""nvvm.reqntid"="32" "nvvm.cluster_dim"="2""#;
    assert_eq!(launch_kernel("", 2, 32).unwrap(), [0, 0x10, 99, 99]);
    assert_eq!(launch_kernel(clusters, 2, 32).unwrap(), [0, 1, 99, 99]);
    assert_eq!(launch_kernel(&format!(r#"{clusters} "nvvm.blocksareclusters""#), 2, 32).unwrap(), [0, 1, 0x10, 0x11]);
}

#[test]
fn a_launch_that_contradicts_a_directive_is_rejected() {
    let cases = [
        (r#""nvvm.reqntid"="64""#, "`.reqntid` requires a block of 64,1,1"),
        (r#""nvvm.maxntid"="4,4""#, "`.maxntid` allows a block of 16"),
        (r#""nvvm.cluster_dim"="2""#, "is not a multiple of `.reqnctapercluster`"),
    ];
    for (attributes, expected) in cases {
        let message = launch_kernel(attributes, 3, 32).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn inconsistent_attributes_are_rejected() {
    let complete = r#""nvvm.blocksareclusters" "nvvm.reqntid"="32" "nvvm.cluster_dim"="2""#;
    let cases = [
        (r#""nvvm.blocksareclusters" "nvvm.cluster_dim"="2""#, "sm_90", "+ptx90", "requires `nvvm.reqntid`"),
        (r#""nvvm.blocksareclusters" "nvvm.reqntid"="32""#, "sm_90", "+ptx90", "requires a nonzero `nvvm.cluster_dim`"),
        (complete, "sm_90", "+ptx88", "requires sm_90 and PTX 9.0"),
        (complete, "sm_80", "+ptx90", "requires sm_90 and PTX 9.0"),
        (r#""nvvm.reqntid"="8,8" "nvvm.maxntid"="32""#, "sm_90", "", "`nvvm.reqntid` exceeds `nvvm.maxntid`"),
        (
            r#""nvvm.cluster_dim"="4" "nvvm.maxclusterrank"="2""#,
            "sm_90",
            "",
            "`nvvm.cluster_dim` exceeds `nvvm.maxclusterrank`",
        ),
        (r#""nvvm.cluster_dim"="2,0""#, "sm_90", "", "`nvvm.cluster_dim` must list numbers above zero"),
        (r#""nvvm.maxnreg"="0""#, "sm_90", "", "`nvvm.maxnreg` must be a positive number"),
    ];
    for (attributes, processor, features, expected) in cases {
        let error = tdl_backend::compile(&make_kernel(attributes, ""), &make_options(processor, features)).unwrap_err();
        assert!(error.message().contains(expected) && error.location().is_some(), "{attributes}: {}", error.message());
    }
}
