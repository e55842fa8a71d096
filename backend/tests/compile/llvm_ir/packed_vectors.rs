//! The lanes of a vector are packed without padding: in memory, in a `bitcast` and in an initialiser.

use super::{assert_output, assert_rejected, wrap_in_kernel};
use crate::random::Random;

/// Lane counts and widths, below and above 128 bits in all.
const SHAPES: [(usize, usize); 12] =
    [(3, 1), (130, 1), (5, 3), (19, 7), (3, 24), (9, 17), (3, 33), (4, 33), (3, 48), (5, 63), (2, 65), (3, 127)];

/// The low `width` bits of each lane, packed from the lowest bit of the first byte on.
fn pack_lanes(lanes: &[u128], width: usize) -> Vec<u8> {
    let mut bytes = vec![0; (lanes.len() * width).div_ceil(8)];
    for bit in 0..lanes.len() * width {
        bytes[bit / 8] |= ((lanes[bit / width] >> (bit % width) & 1) as u8) << (bit % 8);
    }
    bytes
}

fn generate_lanes(count: usize, width: usize) -> Vec<u128> {
    let mut random = Random((count * width) as u64);
    (0..count).map(|_| (u128::from(random.next()) << 64 | u128::from(random.next())) >> (128 - width)).collect()
}

/// Instructions that store each lane of `%vector` to `%output` as an `i128`, and the bytes that they write.
fn store_each_lane(lanes: &[u128], width: usize) -> (String, Vec<u8>) {
    let store_lane = |index| {
        format!(
            "%lane{index} = extractelement <{} x i{width}> %vector, i32 {index}
             %wide{index} = zext i{width} %lane{index} to i128
             %address{index} = getelementptr i128, ptr addrspace(1) %output, i32 {index}
             store i128 %wide{index}, ptr addrspace(1) %address{index}\n",
            lanes.len()
        )
    };
    ((0..lanes.len()).map(store_lane).collect(), pack_lanes(lanes, 128))
}

#[test]
fn loads_unpack_lanes() {
    for (count, width) in SHAPES {
        let lanes = generate_lanes(count, width);
        let (stores, expected) = store_each_lane(&lanes, width);
        let body = format!("%vector = load <{count} x i{width}>, ptr addrspace(1) %input, align 1\n{stores}");
        assert_output(&wrap_in_kernel("", &body), &pack_lanes(&lanes, width), &expected);
    }
}

#[test]
fn stores_pack_lanes() {
    for (count, width) in SHAPES {
        let lanes = generate_lanes(count, width);
        let body = format!(
            "%wide = load <{count} x i128>, ptr addrspace(1) %input, align 16
             %vector = trunc <{count} x i128> %wide to <{count} x i{width}>
             store <{count} x i{width}> %vector, ptr addrspace(1) %output, align 4"
        );
        assert_output(&wrap_in_kernel("", &body), &pack_lanes(&lanes, 128), &pack_lanes(&lanes, width));
    }
}

#[test]
fn initializers_pack_lanes() {
    for (count, width) in SHAPES {
        let lanes = generate_lanes(count, width);
        let elements: Vec<_> = lanes.iter().map(|lane| format!("i{width} {lane}")).collect();
        let vector = format!("<{count} x i{width}> <{}>", elements.join(", "));
        let expected = pack_lanes(&lanes, width);
        let body = format!(
            "call void @llvm.memcpy.p1.p1.i32(ptr addrspace(1) %output, ptr addrspace(1) @vector, i32 {}, i1 true)",
            expected.len()
        );
        let cast = format!("<{0} x i1> bitcast ({vector} to <{0} x i1>)", count * width);
        for initializer in [vector, cast] {
            let global = format!("@vector = internal addrspace(1) global {initializer}");
            assert_output(&wrap_in_kernel(&global, &body), &[0], &expected);
        }
    }
}

#[test]
fn bitcasts_regroup_lanes() {
    for (count, width, source_type) in
        [(4, 33, "<12 x i11>"), (32, 5, "<5 x float>"), (3, 33, "i99"), (2, 96, "<3 x i64>"), (5, 64, "<64 x i5>")]
    {
        let lanes = generate_lanes(count, width);
        let (stores, expected) = store_each_lane(&lanes, width);
        let body = format!(
            "%source = load {source_type}, ptr addrspace(1) %input, align 4
             %vector = bitcast {source_type} %source to <{count} x i{width}>\n{stores}"
        );
        assert_output(&wrap_in_kernel("", &body), &pack_lanes(&lanes, width), &expected);
    }
}

#[test]
fn getelementptr_steps_over_packed_lanes() {
    let body = "%lane = getelementptr <4 x i24>, ptr addrspace(1) %input, i32 0, i32 2
        %byte = load i8, ptr addrspace(1) %lane
        store i8 %byte, ptr addrspace(1) %output";
    assert_output(&wrap_in_kernel("", body), &Vec::from_iter(0..16), &[6]);
    let source = wrap_in_kernel("", &format!("¦{}", body.replace("i24", "i33")));
    assert_rejected(&source, &crate::sm_90(), "a lane that is not whole bytes has no address");
}

#[test]
fn calls_pass_every_lane() {
    let lanes = generate_lanes(4, 33);
    let (stores, expected) = store_each_lane(&lanes, 33);
    let function = "define internal <4 x i33> @identity(i8 %padding, <4 x i33> %vector) { ret <4 x i33> %vector }";
    let body = format!(
        "%loaded = load <4 x i33>, ptr addrspace(1) %input, align 4
         %vector = call <4 x i33> @identity(i8 0, <4 x i33> %loaded)\n{stores}"
    );
    assert_output(&wrap_in_kernel(function, &body), &pack_lanes(&lanes, 33), &expected);
}
