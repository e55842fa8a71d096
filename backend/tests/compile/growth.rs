//! Long inputs of the shapes on which a simple method takes quadratic time or memory.

use tdl_backend::Options;

use crate::{compile, sm_90};

const COUNT: usize = 10_000;

fn repeated(piece: impl Fn(usize, usize) -> String) -> String {
    (0..COUNT).map(|index| piece(index, index + 1)).collect()
}

fn function(body: &str) -> String {
    format!("define void @f(ptr addrspace(1) %out, i32 %n, i1 %c) {{\nentry: {body}\nret void\n}}")
}

/// A row of blocks that `piece` ends, each of which leads to the next and to one phi.
fn ladder(piece: impl Fn(usize, usize) -> String) -> String {
    let blocks = repeated(|index, next| format!("b{index}: {}\n", piece(index, next)));
    let entries = repeated(|index, _| format!("[{index}, %b{index}], "));
    function(&format!(
        "br label %b0\n{blocks}b{COUNT}: br label %end
         end: %which = phi i32 {entries}[0, %b{COUNT}]
         store i32 %which, ptr addrspace(1) %out"
    ))
}

/// A loop in which each phi takes the value of the next, and the last that of `%p{COUNT}`.
fn delay_line(before: &str, ty: &str, first: &str, last: &str) -> String {
    let phis = repeated(|index, next| format!("%p{index} = phi {ty} [{first}, %entry], [%p{next}, %loop]\n"));
    function(&format!(
        "{before}\nbr label %loop\nloop: {phis}%p{COUNT} = {last}\nbr i1 %c, label %loop, label %end\nend:"
    ))
}

#[test]
fn comments_with_slashes() {
    let comments = "; @ /usr/share/julia/base/int.jl:87 within `+`\n".repeat(10 * COUNT);
    let source = function(&format!("{comments}/* }} */ store i32 %n, ptr addrspace(1) %out ; }} \""));
    assert!(compile(&source, &sm_90()).contains("st.global"));
}

#[test]
fn switches_that_share_a_target() {
    let source = ladder(|index, next| {
        format!("switch i32 %n, label %b{next} [i32 {index}, label %end i32 -{next}0, label %end]")
    });
    assert_eq!(compile(&source, &sm_90()).matches("setp.").count(), 2 * COUNT);
}

#[test]
fn split_blocks_that_share_a_successor() {
    let fill = "call void @llvm.memset.p1.i32(ptr addrspace(1) %out, i8 0, i32 %n, i1 false)";
    let source = ladder(|_, next| format!("{fill}\nbr i1 %c, label %end, label %b{next}"));
    assert_eq!(compile(&source, &sm_90()).matches("st.global.u8").count(), COUNT);
}

#[test]
fn an_unknown_address_space_travels_down_a_chain_of_phis() {
    let source =
        delay_line("%first = addrspacecast ptr addrspace(1) %out to ptr", "ptr", "%first", "load ptr, ptr %p0");
    let ptx = compile(&source.replace("load ptr", "load volatile ptr"), &sm_90());
    assert!(ptx.contains("ld.volatile.u64"));
}

#[test]
fn divergence_travels_down_a_chain_of_phis() {
    let last = "call i32 @llvm.amdgcn.workitem.id.x()\nstore volatile i32 %p0, ptr addrspace(1) %out";
    let source = delay_line("", "i32", "0", last).replace("define", "define amdgpu_kernel");
    let mut options = Options::new("amdgcn-amd-amdhsa", "gfx900");
    options.stop_after = Some("regbankselect".into());
    assert_eq!(compile(&source, &options).matches(":vgpr(i32) = PHI").count(), COUNT);
}
