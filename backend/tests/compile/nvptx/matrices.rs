//! `mma` and `movmatrix` in the simulator, with the fragment layouts of the PTX manual.

use super::{make_kernel, run_kernel};

/// One `mma` with 16 rows and 32-bit sums.
struct Product {
    depth: usize,
    types: &'static str,
    element_bits: usize,
}

impl Product {
    /// Returns D by rows, given the bits of each element of A, B and C by row and column.
    fn compute(&self, processor: &str, [a, b, c]: [&dyn Fn(usize, usize) -> u32; 3]) -> Vec<u32> {
        let per_register = 32 / self.element_bits;
        let b_count = self.depth / per_register / 4;
        let pack = |element: &dyn Fn(usize) -> u32| {
            (0..per_register).fold(0, |word, index| word | element(index) << (index * self.element_bits))
        };
        // Each lane has 12 words: A from 0, B from 4, and C and D from 8.
        let mut words = vec![0; 32 * 12];
        for (lane, registers) in words.chunks_mut(12).enumerate() {
            let (group, index_in_group) = (lane / 4, lane % 4);
            for part in 0..b_count {
                let first = (part * 4 + index_in_group) * per_register;
                registers[2 * part] = pack(&|index| a(group, first + index));
                registers[2 * part + 1] = pack(&|index| a(group + 8, first + index));
                registers[4 + part] = pack(&|index| b(first + index, group));
            }
            (0..4).for_each(|index| registers[8 + index] = c(group + index / 2 * 8, index_in_group * 2 + index % 2));
        }
        let list = |first: usize, count: usize| {
            format!("{{{}}}", Vec::from_iter((first..first + count).map(|index| format!("r{index}"))).join(", "))
        };
        let loads: String =
            [0, 4, 8].map(|first| format!("ld.global.v4.b32 {}, [$0+{}]; ", list(first, 4), first * 4)).concat();
        let (sums, operands) = (list(8, 4), format!("{}, {}", list(0, 2 * b_count), list(4, b_count)));
        let product =
            format!("mma.sync.aligned.m16n8k{}.row.col.{} {sums}, {operands}, {sums};", self.depth, self.types);
        let body = format!(
            r#"%own = getelementptr [12 x i32], ptr addrspace(1) %buffer, i32 %t
            call void asm sideeffect "{{ .reg .b32 r<12>; {loads}{product} st.global.v4.b32 [$0+32], {sums}; }}", "l"(ptr addrspace(1) %own)"#
        );
        let words = run_kernel(processor, &make_kernel("", &body), 32, &words);
        Vec::from_iter(
            (0..128)
                .map(|index| (index / 8, index % 8))
                .map(|(row, column)| words[(row % 8 * 4 + column / 2) * 12 + 8 + row / 8 * 2 + column % 2]),
        )
    }
}

/// The encoding of a small integer in a format with this exponent bias and this many exponent and fraction bits.
fn encode_float(value: i32, bias: u32, exponent_bits: u32, fraction_bits: u32) -> u32 {
    let bits = (value.abs() as f32).to_bits();
    let magnitude = if value == 0 { 0 } else { (bits - ((127 - bias) << 23)) >> (23 - fraction_bits) };
    u32::from(value < 0) << (exponent_bits + fraction_bits) | magnitude
}

#[test]
fn each_type_multiplies_small_integers_exactly() {
    type Encoder = fn(i32) -> u32;
    let single: Encoder = |value| (value as f32).to_bits();
    let cases: [(usize, &str, usize, Encoder, Encoder); 6] = [
        (16, "f32.f16.f16.f32", 16, |value| encode_float(value, 15, 5, 10), single),
        (8, "f32.bf16.bf16.f32", 16, |value| encode_float(value, 127, 8, 7), single),
        (8, "f32.tf32.tf32.f32", 32, single, single),
        (32, "f32.e4m3.e4m3.f32", 8, |value| encode_float(value, 7, 4, 3), single),
        (32, "f32.e5m2.e5m2.f32", 8, |value| encode_float(value, 15, 5, 2), single),
        (32, "satfinite.s32.s8.s8.s32", 8, |value| value as u8 as u32, |value| value as u32),
    ];
    let element =
        |seed: usize, row: usize, column: usize| ((row * 31 + column * 17 + row * column * seed) % 13) as i32 - 6;
    for (depth, types, element_bits, encode_factor, encode_sum) in cases {
        let expected = (0..128).map(|index| (index / 8, index % 8)).map(|(row, column)| {
            encode_sum(
                (0..depth).map(|index| element(1, row, index) * element(2, index, column)).sum::<i32>()
                    + element(3, row, column),
            )
        });
        let expected: Vec<u32> = expected.collect();
        for processor in ["sm_89", "sm_90"] {
            let actual = Product { depth, types, element_bits }.compute(
                processor,
                [
                    &|row, column| encode_factor(element(1, row, column)),
                    &|row, column| encode_factor(element(2, row, column)),
                    &|row, column| encode_sum(element(3, row, column)),
                ],
            );
            assert_eq!(actual, expected, "{processor}: {types}");
        }
    }
}

#[test]
fn products_are_truncated_when_aligned() {
    // 1 + 16 × 2^-25: sm_90 keeps 25 fraction bits of each term, and sm_80 only 24.
    let product = Product { depth: 16, types: "f32.f16.f16.f32", element_bits: 16 };
    let compute = |processor| product.compute(processor, [&|_, _| 0x0c00, &|_, _| 0x0800, &|_, _| 0x3f80_0000])[0];
    assert_eq!(["sm_80", "sm_90"].map(compute), [0x3f80_0000, 0x3f80_0004]);
}

#[test]
fn an_integer_sum_wraps_unless_it_saturates() {
    let compute = |types| {
        Product { depth: 16, types, element_bits: 8 }
            .compute("sm_80", [&|_, _| 0xff, &|_, _| 1, &|_, _| i32::MAX as u32])[0]
    };
    assert_eq!(
        ["s32.u8.s8.s32", "satfinite.s32.u8.s8.s32", "s32.s8.s8.s32"].map(compute),
        [0x8000_0fef, 0x7fff_ffff, 0x7fff_ffef]
    );
}

#[test]
fn movmatrix_transposes() {
    let body = "%address = getelementptr i32, ptr addrspace(1) %buffer, i32 %t
        %pair = load i32, ptr addrspace(1) %address
        %transposed = call i32 @llvm.nvvm.movmatrix.sync.aligned.m8n8.trans.b16(i32 %pair)
        store i32 %transposed, ptr addrspace(1) %address";
    // Each element is its own index, 8 * row + column.
    let rows = Vec::from_iter((0..32).map(|lane| lane * 0x2_0002 + 0x1_0000));
    let columns = Vec::from_iter((0..32).map(|lane| (lane % 4 * 16 + lane / 4) * 0x1_0001 + 0x8_0000));
    assert_eq!(run_kernel("sm_80", &make_kernel("", body), 32, &rows), columns);
}
