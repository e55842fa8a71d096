//! Small computations give values that were worked out from LLVM's language reference.

use crate::{SM_90, compile, simulate, sm_90};

/// Runs `body`, which makes `%r` of type `result` from `%a`, `%b` and `%c` of type `operand`, on each row:
/// the bits of the operands, then those of the result. It runs with and without the newer instructions.
#[track_caller]
fn check(operand: &str, result: &str, body: &str, rows: &[&[u128]]) {
    let load = |(index, name)| {
        format!(
            "%{name}.at = getelementptr [3 x i128], ptr %in, i32 %thread, i32 {index}\n%{name} = load {operand}, ptr %{name}.at\n"
        )
    };
    let loads: String = ["a", "b", "c"].into_iter().enumerate().map(load).collect();
    let source = format!(
        "define ptx_kernel void @k(ptr %in, ptr %out) {{
           %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           {loads}{body}
           %place = getelementptr i128, ptr %out, i32 %thread
           store {result} %r, ptr %place
           ret void
         }}"
    );
    let input: Vec<_> =
        rows.iter().flat_map(|row| row.iter().cycle().take(3)).flat_map(|bits| bits.to_le_bytes()).collect();
    for flags in [SM_90, &["-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_30"]] {
        let output =
            simulate(flags, &source, rows.len(), &input, 16 * rows.len()).unwrap_or_else(|message| panic!("{message}"));
        for (row, got) in rows.iter().zip(output.chunks(16)) {
            let got = u128::from_le_bytes(got.try_into().unwrap());
            assert!(Some(&got) == row.last(), "{} gives {got:#x} in {row:x?}: {body}", flags[1]);
        }
    }
}

#[test]
fn each_byte_is_compared_alone() {
    let body = "%m = icmp ugt <4 x i8> %a, %b\n%r = zext <4 x i1> %m to <4 x i8>";
    check("<4 x i8>", "<4 x i8>", body, &[&[0x100, 0x001, 0x100], &[0x80ff_0001, 0x7f00_0100, 0x0101_0001]]);
}

#[test]
fn funnel_shifts_take_their_count_modulo_the_width() {
    check(
        "i64",
        "i64",
        "%r = call i64 @llvm.fshl.i64(i64 %a, i64 %a, i64 %b)",
        &[&[1, 65, 2], &[1 << 63, 1 << 32, 1 << 63]],
    );
    check(
        "i32",
        "i32",
        "%r = call i32 @llvm.fshl.i32(i32 %a, i32 %b, i32 %c)",
        &[&[1, 0x8000_0000, 1, 3], &[1, 2, 32, 1]],
    );
    check(
        "i33",
        "i33",
        "%r = call i33 @llvm.fshr.i33(i33 %a, i33 %b, i33 %c)",
        &[&[1, 4, 34, 1 << 32 | 2], &[1, 0, 1 << 32, 1 << 29]],
    );
}

#[test]
fn a_select_keeps_the_sign_of_zero() {
    let body = "%below = fcmp ult float %a, 0.0\n%r = select i1 %below, float 0.0, float %a";
    check("float", "float", body, &[&[0x8000_0000, 0x8000_0000], &[0xbf80_0000, 0], &[0x7fc0_0000, 0]]);
}

#[test]
fn division_by_constants_and_of_wide_integers() {
    let dividends = [0, 1, 6, 7, 1_000_000_007, i32::MAX as u32, 1 << 31, u32::MAX - 6, u32::MAX];
    for divisor in [3, 7, 14, 16, 641, -5, -8, i32::MAX, i32::MIN] {
        let rows = dividends
            .map(|a| [a.into(), u128::from(a / divisor as u32) | u128::from((a as i32 % divisor) as u32) << 32]);
        let body = format!(
            "%q = udiv i32 %a, {divisor}\n%m = srem i32 %a, {divisor}
             %v = insertelement <2 x i32> poison, i32 %q, i32 0\n%r = insertelement <2 x i32> %v, i32 %m, i32 1"
        );
        check("i32", "<2 x i32>", &body, &rows.each_ref().map(|row| &row[..]));
    }
    check("i128", "i128", "%r = sdiv i128 %a, %b", &[&[-(10i128.pow(30)) as u128, 7, (-(10i128.pow(30)) / 7) as u128]]);
    check("i128", "i128", "%r = urem i128 %a, %b", &[&[u128::MAX, 1 << 127 | 1, (1 << 127) - 2], &[5, 9, 5]]);
}

#[test]
fn nothing_is_rounded_twice() {
    // Each lies just above a tie of the narrow format, by less than the format between can hold.
    check(
        "double",
        "half",
        "%r = fptrunc double %a to half",
        &[&[0x3ff0_0200_0000_0001, 0x3c01], &[0x3ff0_0200_0000_0000, 0x3c00], &[0x7fe0 << 48, 0x7c00]],
    );
    check(
        "double",
        "bfloat",
        "%r = fptrunc double %a to bfloat",
        &[&[0xbff0_1000_0000_0001, 0xbf81], &[0x3ff0_2fff_ffff_ffff, 0x3f81], &[1, 0]],
    );
    check(
        "i64",
        "bfloat",
        "%r = uitofp i64 %a to bfloat",
        &[&[0x0101_0000_0000_0001, 0x5b81], &[0x0101_0000_0000_0000, 0x5b80]],
    );
    check(
        "i128",
        "float",
        "%r = sitofp i128 %a to float",
        &[&[(1 << 100) + (1 << 76) + 1, 0x7180_0001], &[1 << 127, 0xff00_0000], &[3, 0x4040_0000]],
    );
    let fused = "%r = call bfloat @llvm.fma.bf16(bfloat %a, bfloat %b, bfloat %c)";
    check("bfloat", "bfloat", fused, &[&[0x3f88, 0x3f88, 0x0080, 0x3f91], &[0x3f88, 0x3f88, 0, 0x3f90]]);
}

#[test]
fn the_remainder_of_numbers_is_exact() {
    let rows = [(1e300, 0.1), (-7.5, 2.0), (1.0, 3e-320), (0.25, f64::INFINITY), (-4.0, 2.0)]
        .map(|(a, b): (f64, f64)| [a, b, a % b].map(|number| number.to_bits().into()));
    check("double", "double", "%r = frem double %a, %b", &rows.each_ref().map(|row| &row[..]));
}

#[test]
fn saturation_and_overflow_at_odd_widths() {
    check("i7", "i7", "%r = call i7 @llvm.sadd.sat.i7(i7 %a, i7 %b)", &[&[60, 9, 63], &[64, 127, 64], &[5, 126, 3]]);
    let body =
        "%p = call { i33, i1 } @llvm.umul.with.overflow.i33(i33 %a, i33 %b)\n%r = extractvalue { i33, i1 } %p, 1";
    check("i33", "i1", body, &[&[1 << 32, 2, 1], &[1 << 31, 3, 0]]);
    check(
        "float",
        "i24",
        "%r = call i24 @llvm.fptosi.sat.i24.f32(float %a)",
        &[&[0x7f80_0000, 0x7f_ffff], &[0x7fc0_0000, 0], &[0xc020_0000, 0xff_fffe]],
    );
}

#[test]
fn a_byte_is_updated_within_its_word() {
    let body = "%byte = getelementptr i8, ptr %a.at, i32 1\n%operand = trunc i32 %b to i8
        %old = atomicrmw max ptr %byte, i8 %operand seq_cst\n%r = load i32, ptr %a.at";
    check("i32", "i32", body, &[&[0x1122_f344, 5, 0x1122_0544], &[0x1122_3344, 0x80, 0x1122_3344]]);
}

#[test]
fn a_pointer_keeps_its_space_through_a_loop() {
    let source = "@tile = addrspace(3) global [64 x i32] undef
        define void @f(i1 %c, ptr %other) {
          br label %loop
        loop:
          %p = phi ptr [ addrspacecast (ptr addrspace(3) @tile to ptr), %0 ], [ %next, %loop ]
          %mixed = select i1 %c, ptr %p, ptr %other
          store i32 1, ptr %p
          store i16 2, ptr %mixed
          %next = getelementptr i32, ptr %p, i32 1
          br i1 %c, label %loop, label %end
        end:
          ret void
        }";
    let ptx = compile(source, &sm_90());
    assert_eq!((ptx.matches("st.shared.").count(), ptx.matches("st.").count()), (1, 2), "{ptx}");
}

#[test]
fn an_integer_made_from_a_pointer_keeps_all_of_its_bits() {
    let source = "@tile = addrspace(3) global i32 undef
        define ptx_kernel void @k(ptr %in, ptr %out) {
          %step = load i64, ptr %in
          %start = ptrtoint ptr addrspacecast (ptr addrspace(3) @tile to ptr) to i64
          %pair = call { i64, i1 } @llvm.uadd.with.overflow.i64(i64 %start, i64 %step)
          %end = extractvalue { i64, i1 } %pair, 0
          %distance = sub i64 %end, %start
          store i64 %distance, ptr %out
          ret void
        }";
    let step = (1u64 << 40).to_le_bytes();
    assert_eq!(simulate(&[SM_90, &["-nvptx-short-ptr"]].concat(), source, 1, &step, 8), Ok(step.into()));
}
