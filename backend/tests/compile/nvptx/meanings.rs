//! Instructions and the ABI in the simulator, against values worked out from the PTX manual.

use crate::{SM_90, simulate};

/// Runs `body` in 32 threads, with its thread's number in `%t`, and gives each one's `%r`.
fn run(declarations: &str, body: &str) -> Vec<u32> {
    let source = format!(
        "{declarations}
         declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
         define ptx_kernel void @k(ptr %in, ptr %out) {{
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           {body}
           %place = getelementptr i32, ptr %out, i32 %t
           store i32 %r, ptr %place
           ret void
         }}"
    );
    let bytes = simulate(SM_90, &source, 32, &[0; 4], 128).unwrap_or_else(|error| panic!("{source}\n{error}"));
    bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect()
}

/// The value of `$0` after some PTX, in which `$1` is the thread's number.
fn assembly(text: &str) -> Vec<u32> {
    run(
        "",
        &format!(
            r#"%r = call i32 asm sideeffect "{{ .reg .pred p; .reg .b16 h; .reg .b32 x; .reg .b64 d; {text} }}", "=r,r"(i32 %t)"#
        ),
    )
}

fn each(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..32).map(value).collect()
}

#[test]
fn instructions_give_the_manuals_values() {
    let cases: &[(&str, u32)] = &[
        ("prmt.b32 $0, 0x33221100, 0x77e65544, 0xe604;", 0xffe6_0044),
        ("prmt.b32.f4e $0, 0x33221100, 0x77665544, 3;", 0x6655_4433),
        ("prmt.b32.b4e $0, 0x33221100, 0x77665544, 1;", 0x6677_0011),
        ("prmt.b32.rc8 $0, 0x33221100, 0, 2;", 0x2222_2222),
        ("prmt.b32.ecl $0, 0x33221100, 0, 2;", 0x3322_2222),
        ("prmt.b32.ecr $0, 0x33221100, 0, 2;", 0x2222_1100),
        ("prmt.b32.rc16 $0, 0x33221100, 0, 1;", 0x3322_3322),
        ("bfe.u32 $0, 0xabcd1234, 28, 8;", 0xa),
        ("bfe.s32 $0, 0xabcd1234, 28, 8;", 0xffff_fffa),
        ("bfe.s32 $0, -1, 4, 0;", 0),
        ("bfe.s32 $0, 0x80000000, 40, 1;", !0),
        ("bfi.b32 $0, 0xff, 0x11111111, 28, 8;", 0xf111_1111),
        ("bfi.b32 $0, 0xff, 5, 32, 8;", 5),
        ("shl.b32 $0, 1, 32;", 0),
        ("shr.s32 $0, -8, 99;", !0),
        ("shf.l.wrap.b32 $0, 0x80000000, 1, 33;", 3),
        ("shf.l.clamp.b32 $0, 7, 1, 33;", 7),
        ("shf.r.clamp.b32 $0, 7, 1, 33;", 1),
        ("lop3.b32 $0, 0xf0, 0xcc, 0xaa, 0x96;", 0x96),
        ("fns.b32 $0, 0xaaaaaaaa, 2, 2;", 5),
        ("fns.b32 $0, 0xaaaaaaaa, 3, -2;", 1),
        ("fns.b32 $0, 0xaaaaaaaa, 2, 0;", !0),
        ("bfind.s32 $0, -256;", 7),
        ("bfind.shiftamt.u32 $0, 0;", !0),
        ("sad.s32 $0, -3, 4, 100;", 107),
        ("mul24.hi.s32 $0, 0x01ffffff, 0x10000;", !0),
        ("dp4a.s32.u32 $0, 0x01ff0203, 0xff020101, 10;", 268),
        ("add.cc.u32 x, -1, 1; addc.u32 $0, 5, 5;", 11),
        ("sub.cc.u32 x, 0, 1; subc.u32 $0, 5, 2;", 2),
        ("mad.lo.cc.u32 x, -1, -1, -1; madc.hi.u32 $0, -1, -1, 0;", !0),
        ("set.lt.u32.s32 $0, -1, 0;", !0),
        ("set.lo.f32.u32 $0, 1, -1;", 0x3f80_0000),
        ("cvt.sat.s8.s32 $0, -300;", 0xffff_ff80),
        ("cvt.s32.s8 $0, 0x180;", 0xffff_ff80),
        ("cvt.rmi.s32.f32 $0, 0fBFC00000;", -2i32 as u32),
        ("cvt.rzi.u32.f32 $0, 0f7FC00000;", 0),
        ("cvt.rp.f32.u32 $0, 0x1000001;", 0x4b80_0001),
        ("add.rz.f32 $0, 0f3F800000, 0f33FFFFFF;", 0x3f80_0000),
        ("add.ftz.f32 $0, 0f00000001, 0f00000001;", 0),
        ("add.sat.f32 $0, 0f3F800000, 0f3F800000;", 0x3f80_0000),
        ("ex2.approx.f32 $0, 0f40400000;", 0x4100_0000),
        ("sin.approx.f32 $0, 0f80000000;", 0x8000_0000),
        ("cos.approx.f32 $0, 0f00000000;", 0x3f80_0000),
        ("lg2.approx.f32 $0, 0f00000000;", 0xff80_0000),
        ("tanh.approx.f32 $0, 0f80000001;", 0x8000_0001),
        ("tanh.approx.f32 $0, 0fFF800000;", 0xbf80_0000),
        ("cvt.rzi.s32.f64 $0, 0d7FF8000000000000;", 0x8000_0000),
        ("min.f32 $0, 0f00000000, 0f80000000;", 0x8000_0000),
        ("max.f32 $0, 0f7FC00000, 0f3F800000;", 0x3f80_0000),
        ("min.xorsign.abs.f32 $0, 0fC0000000, 0f3F800000;", 0xbf80_0000),
        ("copysign.f32 $0, 0f80000000, 0f3F800000;", 0xbf80_0000),
        ("cvt.rn.relu.f16x2.f32 $0, 0f3F800000, 0fBF800000;", 0x3c00_0000),
        ("mov.b32 x, 0x40003c00; add.f16x2 $0, x, x;", 0x4400_4000),
        ("mov.b64 d, {1, 2}; mov.b64 {_, $0}, d;", 2),
        ("setp.lt.u32 p, $1, 3; vote.sync.ballot.b32 $0, p, -1;", 7),
        ("setp.lt.u32 p, $1, 3; vote.sync.uni.pred p, p, -1; selp.u32 $0, 1, 2, p;", 2),
        ("redux.sync.add.s32 $0, $1, -1;", 496),
    ];
    for &(text, expected) in cases {
        assert_eq!(assembly(text), [expected; 32], "{text}");
    }
}

#[test]
fn approximations_err_within_the_manuals_bounds() {
    // An instruction, its exact function, the step between the lanes' arguments, and its absolute and relative error.
    type Case = (&'static str, fn(f64) -> f64, f32, f64, f64);
    let cases: [Case; 6] = [
        ("sin", f64::sin, 0.19, 2f64.powf(-20.5), 0.0),
        ("cos", f64::cos, 9.7, 2f64.powf(-14.7), 0.0),
        ("lg2", f64::log2, 3.0, 0.0, 2f64.powi(-22)),
        ("ex2", f64::exp2, 0.3, 0.0, 2f64.powi(-22)),
        ("tanh", f64::tanh, 1e-9, 0.0, 2f64.powi(-11)),
        ("tanh", f64::tanh, 0.1, 0.0, 2f64.powi(-11)),
    ];
    for (name, exact, step, absolute, relative) in cases {
        let text = format!("add.u32 x, $1, 1; cvt.rn.f32.u32 x, x; mul.rn.f32 x, x, 0f{:08X};", step.to_bits());
        let errors = (1u8..).zip(assembly(&format!("{text} {name}.approx.f32 $0, x;"))).map(|(count, bits)| {
            let wanted = exact((f32::from(count) * step).into());
            (f64::from(f32::from_bits(bits)) - wanted).abs() / (absolute + relative * wanted.abs())
        });
        // A bound in units of the last place is up to twice the relative one.
        let worst = errors.fold(0.0, f64::max);
        assert!((0.2..=2.0).contains(&worst), "{name} errs by {worst} of its bound");
    }
}

#[test]
fn lanes_exchange_values_within_their_segments() {
    assert_eq!(assembly("shfl.sync.up.b32 $0, $1, 2, 0, -1;"), each(|lane| lane.checked_sub(2).unwrap_or(lane)));
    assert_eq!(
        assembly("shfl.sync.down.b32 $0, $1, 2, 0x181f, -1;"),
        each(|lane| if lane % 8 < 6 { lane + 2 } else { lane })
    );
    assert_eq!(assembly("shfl.sync.bfly.b32 $0, $1, 5, 31, -1;"), each(|lane| lane ^ 5));
    assert_eq!(assembly("shfl.sync.idx.b32 $0, $1, 3, 0x101f, -1;"), each(|lane| lane & 16 | 3));
    assert_eq!(assembly("shr.u32 x, $1, 2; match.any.sync.b32 $0, x, -1;"), each(|lane| 15 << (lane & 28)));
    assert_eq!(assembly("mov.u32 $0, %lanemask_le;"), each(|lane| !0 >> (31 - lane)));
}

#[test]
fn a_shuffle_intrinsic_takes_its_members_first() {
    let declaration = "declare {i32, i1} @llvm.nvvm.shfl.sync.down.i32p(i32, i32, i32, i32)";
    let body = "%pair = call {i32, i1} @llvm.nvvm.shfl.sync.down.i32p(i32 -1, i32 %t, i32 3, i32 31)
        %value = extractvalue {i32, i1} %pair, 0
        %valid = extractvalue {i32, i1} %pair, 1
        %r = select i1 %valid, i32 %value, i32 99";
    assert_eq!(run(declaration, body), each(|lane| if lane < 29 { lane + 3 } else { 99 }));
}

#[test]
fn a_matrix_is_stored_by_rows_and_loaded_transposed() {
    let declarations = "@tile = addrspace(3) global [8 x [8 x i16]] undef, align 16
        declare void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x1.b16.p3(ptr addrspace(3), i32)
        declare i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.trans.b16.p3(ptr addrspace(3))";
    // Each element is its own position, 8 * row + column.
    let body = "%row = and i32 %t, 7
        %start = getelementptr [8 x i16], ptr addrspace(3) @tile, i32 %row
        %twice = mul i32 %t, 131074
        %pair = add i32 %twice, 65536
        call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x1.b16.p3(ptr addrspace(3) %start, i32 %pair)
        %r = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.trans.b16.p3(ptr addrspace(3) %start)";
    assert_eq!(run(declarations, body), each(|lane| (lane % 4 * 16 + lane / 4) * 0x10001 + 0x80000));
}

#[test]
fn a_by_value_argument_is_a_copy() {
    let callee = "define i32 @change(ptr byval([5 x i16]) %p, i32 %i) {
        %at = getelementptr i16, ptr %p, i32 %i
        %old = load i16, ptr %at
        store i16 100, ptr %at
        %wide = zext i16 %old to i32
        ret i32 %wide
    }";
    let body = "%array = alloca [5 x i16]
        store [5 x i16] [i16 1, i16 2, i16 3, i16 4, i16 5], ptr %array
        %i = urem i32 %t, 5
        %first = call i32 @change(ptr byval([5 x i16]) %array, i32 %i)
        %second = call i32 @change(ptr byval([5 x i16]) %array, i32 %i)
        %r = add i32 %first, %second";
    assert_eq!(run(callee, body), each(|lane| 2 * (lane % 5 + 1)));
}

#[test]
fn variable_arguments_keep_their_order_and_alignment() {
    let callee = "declare void @llvm.va_start.p0(ptr)
    define i32 @sum(i8 signext %first, ...) {
        %list = alloca ptr
        call void @llvm.va_start.p0(ptr %list)
        %word = va_arg ptr %list, i32
        %number = va_arg ptr %list, double
        %whole = fptosi double %number to i32
        %wide = sext i8 %first to i32
        %product = mul i32 %word, %whole
        %sum = add i32 %product, %wide
        ret i32 %sum
    }";
    assert_eq!(
        run(callee, "%r = call i32 (i8, ...) @sum(i8 signext -1, i32 %t, double 3.0)"),
        each(|lane| (lane * 3).wrapping_sub(1))
    );
}

#[test]
fn a_table_of_functions_is_called_through() {
    let table = "@table = constant [2 x ptr] [ptr @same, ptr @twice]
    define {i8, i32} @same(i32 %x) {
        %pair = insertvalue {i8, i32} zeroinitializer, i32 %x, 1
        ret {i8, i32} %pair
    }
    define {i8, i32} @twice(i32 %x) {
        %y = shl i32 %x, 1
        %pair = call {i8, i32} @same(i32 %y)
        ret {i8, i32} %pair
    }";
    let body = "%odd = and i32 %t, 1
        %entry = getelementptr ptr, ptr @table, i32 %odd
        %callee = load ptr, ptr %entry
        %pair = call {i8, i32} %callee(i32 %t)
        %r = extractvalue {i8, i32} %pair, 1";
    assert_eq!(run(table, body), each(|lane| lane << (lane & 1)));
}
