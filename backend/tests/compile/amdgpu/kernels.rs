//! Kernels that must compute given values on every processor.

use std::fmt::Write;

use super::{PROCESSORS, execute, options};
use crate::random::Random;

/// A kernel whose `body` has the lane's number in `%lane`, and the addresses of its four words of input and two of output.
fn kernel(body: &str, rest: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
         entry:
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %from = getelementptr [4 x i32], ptr addrspace(1) %in, i32 %lane
           %from.second = getelementptr i64, ptr addrspace(1) %from, i32 1
           %to = getelementptr i64, ptr addrspace(1) %out, i32 %lane
           {body}
           ret void
         }}
         {rest}"
    )
}

/// Runs a lane for each row of two inputs, and compares what each stores.
fn check_on(processors: &[(&str, &str)], source: &str, rows: &[[u64; 2]], wanted: impl Fn(usize, u64, u64) -> u64) {
    let input: Vec<_> = rows.iter().flatten().flat_map(|&value| [value as u32, (value >> 32) as u32]).collect();
    for &processor in processors {
        let output = execute(source, &options(processor), rows.len() as u32, &input, 2 * rows.len());
        for (lane, (&[a, b], got)) in rows.iter().zip(output.chunks(2)).enumerate() {
            let got = u64::from(got[0]) | u64::from(got[1]) << 32;
            assert_eq!(got, wanted(lane, a, b), "lane {lane} of {processor:?} on {a:#x} and {b:#x}:\n{source}");
        }
    }
}

/// `%r`, of type `ty`, is computed from `%a` and `%b`.
fn check(ty: &str, body: &str, rest: &str, rows: &[[u64; 2]], wanted: impl Fn(u64, u64) -> u64) {
    let body = format!(
        "%a = load {ty}, ptr addrspace(1) %from\n%b = load {ty}, ptr addrspace(1) %from.second\n{body}\nstore {ty} %r, ptr addrspace(1) %to"
    );
    check_on(&PROCESSORS, &kernel(&body, rest), rows, |_, a, b| wanted(a, b));
}

fn edges(bits: u32, count: usize) -> Vec<[u64; 2]> {
    let mut random = Random(bits.into());
    (0..count)
        .map(|_| [(); 2].map(|()| (random.edge(bits) as u64) >> (random.below(3) * random.below(bits as usize) / 2)))
        .collect()
}

#[test]
fn integer_division_is_exact() {
    for bits in [16, 32, 64] {
        let rows: Vec<_> = edges(bits, 512).into_iter().map(|[a, b]| [a, b.max(1)]).collect();
        check(&format!("i{bits}"), &format!("%r = udiv i{bits} %a, %b"), "", &rows, |a, b| a / b);
        check(&format!("i{bits}"), &format!("%r = urem i{bits} %a, %b"), "", &rows, |a, b| a % b);
    }
}

/// Checks an operation on both formats. A NaN is stored as zero.
fn check_numbers(body: &str, single: fn(f32, f32) -> f32, double: fn(f64, f64) -> f64) {
    let mut random = Random(5);
    for (ty, bits) in [("float", 32), ("double", 64)] {
        let mut rows = edges(bits, 256);
        // Powers of two over divisors of all ones, where a step of Newton's method is a tie.
        let (one, step) = if bits == 32 { (1f32.to_bits().into(), 1 << 23) } else { (1f64.to_bits(), 1 << 52) };
        rows.extend((0..64).map(|power| [one + power * step, one + power % 7 * step - 1]));
        rows.extend((0..256).map(|_| [(); 2].map(|()| random.next() >> (64 - bits))));
        let body = format!("%x = {body}\n%nan = fcmp uno T %x, %x\n%r = select i1 %nan, T 0.0, T %x").replace('T', ty);
        check(ty, &body, "", &rows, |a, b| match bits {
            32 => Some(single(f32::from_bits(a as u32), f32::from_bits(b as u32)))
                .filter(|x| !x.is_nan())
                .map_or(0, |x| x.to_bits().into()),
            _ => Some(double(f64::from_bits(a), f64::from_bits(b))).filter(|x| !x.is_nan()).map_or(0, f64::to_bits),
        });
    }
}

#[test]
fn quotients_roots_and_roundings_are_correctly_rounded() {
    check_numbers("fdiv T %a, %b", |a, b| a / b, |a, b| a / b);
    check_numbers("call T @llvm.sqrt(T %a)", |a, _| a.sqrt(), |a, _| a.sqrt());
    check_numbers("call T @llvm.floor(T %a)", |a, _| a.floor(), |a, _| a.floor());
    check_numbers("call T @llvm.ceil(T %a)", |a, _| a.ceil(), |a, _| a.ceil());
    check_numbers("call T @llvm.trunc(T %a)", |a, _| a.trunc(), |a, _| a.trunc());
    check_numbers("call T @llvm.rint(T %a)", |a, _| a.round_ties_even(), |a, _| a.round_ties_even());
}

#[test]
fn the_helpers_of_a_math_library_give_exponents_and_the_digits_of_two_over_pi() {
    let numbers = [0.0, 5e-324, 1.0, -24.0, f64::MAX, f64::INFINITY].map(f64::to_bits);
    let rows: Vec<_> =
        numbers.into_iter().zip([0, -1073, 1, 5, 1024, 0]).map(|(a, b): (_, i64)| [a, b as u64]).collect();
    let body = "%x = bitcast i64 %a to double\n%e = call i32 @llvm.amdgcn.frexp.exp.i32.f64(double %x)\n%r = sext i32 %e to i64";
    check("i64", body, "", &rows, |_, exponent| exponent);

    let body = "%x = bitcast i64 %a to double\n%segment = trunc i64 %b to i32
        %digits = call double @llvm.amdgcn.trig.preop.f64(double %x, i32 %segment)\n%r = bitcast double %digits to i64";
    // An angle, a segment, its digits, and the weight of the last one.
    for (angle, segment, digits, weight) in [
        (1.0, 0, 0xa2f9_836e_4e44_1529u64 >> 11, -53),
        (1.0, 33, 0x529 << 42 | 0xfc27_57d1_f534_ddc0 >> 22, -106),
        (2f64.powi(54 + 64), 0, 0xfc27_57d1_f534_ddc0 >> 11, -117),
        (2f64.powi(54 + 896), 0, 0x4f46_3f66_9e5f_ea2d >> 11, 128 - 949),
        (1.0, 31, 0, 0),
    ] {
        check("i64", body, "", &[[angle.to_bits(), segment]], |_, _| (digits as f64 * 2f64.powi(weight)).to_bits());
    }
}

#[test]
fn a_field_may_be_a_whole_word() {
    let body = "%drop = sub i32 32, %b\n%ones = lshr i32 -1, %drop\n%r = and i32 %a, %ones";
    check("i32", body, "", &[[7, 32], [0xffff_ffff, 32], [0xabcd, 8]], |a, b| a & ((1 << b) - 1));
    check("i64", "%down = lshr i64 %a, 8\n%r = and i64 %down, 4294967295", "", &[[0x700, 0], [u64::MAX, 0]], |a, _| {
        a >> 8 & 0xffff_ffff
    });
}

#[test]
fn the_first_set_lane_is_found() {
    let body = "%low = insertelement <2 x i32> poison, i32 %a, i32 0
                %both = insertelement <2 x i32> %low, i32 %b, i32 1
                %set = icmp ne <2 x i32> %both, zeroinitializer
                %r = call i32 @llvm.experimental.cttz.elts.i32.v2i1(<2 x i1> %set, i1 false)";
    check("i32", body, "", &[[0, 0], [0, 5], [4, 0], [1, 1]], |a, b| if a != 0 { 0 } else { 1 + u64::from(b == 0) });
}

#[test]
fn a_negation_stays_outside_a_median() {
    let body = "%mid = call float @llvm.amdgcn.fmed3.f32(float %a, float %b, float 5.0)\n%r = fneg float %mid";
    check("float", body, "", &[[f32::NAN, 3.0].map(|x| x.to_bits().into())], |_, _| (-3f32).to_bits().into());
}

#[test]
fn an_lds_base_may_be_negative() {
    let body = "%own = getelementptr i32, ptr addrspace(3) @table, i32 %lane
                store i32 %b, ptr addrspace(3) %own
                %base = inttoptr i32 %a to ptr addrspace(3)
                %slot = getelementptr i8, ptr addrspace(3) %base, i32 48
                %r = load i32, ptr addrspace(3) %slot";
    let rows = [[-48i32 as u32 as u64, 11], [-44i32 as u32 as u64, 12]];
    check("i32", body, "@table = addrspace(3) global [2 x i32] poison", &rows, |_, b| b);
}

/// Instructions that keep `count` values made from `%seed` alive across `middle`, and fold them into `%folded`.
fn crowd(count: usize, middle: &str) -> String {
    let mut text = String::from("%v0 = add i32 %seed, 0\n");
    (1..count).for_each(|at| {
        writeln!(text, "%m{at} = mul i32 %v{}, 2654435761\n%v{at} = xor i32 %m{at}, {at}", at - 1).unwrap()
    });
    writeln!(text, "{middle}\n%f{count} = add i32 %start, 0").unwrap();
    (0..count)
        .rev()
        .for_each(|at| writeln!(text, "%g{at} = mul i32 %f{}, 31\n%f{at} = sub i32 %g{at}, %v{at}", at + 1).unwrap());
    text + "%folded = add i32 %f0, 0\n"
}

fn crowded(count: usize, seed: u32, start: u32) -> u32 {
    let values: Vec<_> = (0..count as u32)
        .scan(seed, |value, at| {
            Some((*value = if at == 0 { seed } else { value.wrapping_mul(2654435761) ^ at }, *value).1)
        })
        .collect();
    values.iter().rev().fold(start, |folded, &value| folded.wrapping_mul(31).wrapping_sub(value))
}

#[test]
fn both_banks_spill() {
    let rows = edges(32, 70);
    for count in [300, 1300] {
        let body = format!("%seed = add i32 %a, 0\n{}%r = add i32 %folded, 0", crowd(count, "%start = add i32 %b, 0"));
        check("i32", &body, "", &rows, |a, b| crowded(count, a as u32, b as u32).into());
    }
    let body = format!(
        "%seed = load i32, ptr addrspace(1) %in\n{}%r = add i32 %folded, %a",
        crowd(300, "%start = add i32 %seed, 1")
    );
    let seed = rows[0][0] as u32;
    check("i32", &body, "", &rows, |a, _| crowded(300, seed, seed.wrapping_add(1)).wrapping_add(a as u32).into());
}

#[test]
fn values_outlive_calls_that_use_every_register() {
    let function = |name, middle| {
        format!("define internal i32 @{name}(i32 %seed, i32 %x) {{\n{}ret i32 %folded\n}}\n", crowd(1100, middle))
    };
    let rest =
        function("inner", "%start = add i32 %x, 1") + &function("outer", "%start = call i32 @inner(i32 %x, i32 %seed)");
    let body = format!(
        "%seed = add i32 %a, 0\n{}%r = add i32 %folded, 0",
        crowd(40, "%start = call i32 @outer(i32 %b, i32 %a)")
    );
    let wanted = |a: u32, b: u32| crowded(40, a, crowded(1100, b, crowded(1100, a, b.wrapping_add(1))));
    check("i32", &body, &rest, &edges(32, 5), |a, b| wanted(a as u32, b as u32).into());
}

#[test]
fn arguments_and_results_overflow_to_the_stack() {
    let rest = "define internal [40 x i32] @spread(<40 x i32> %many, ptr addrspace(5) byval([3 x i32]) %copy, i32 inreg %scalar) {
                  %last = extractelement <40 x i32> %many, i32 39
                  %second = getelementptr i32, ptr addrspace(5) %copy, i32 2
                  %copied = load i32, ptr addrspace(5) %second
                  store i32 0, ptr addrspace(5) %second
                  %id = call i32 @llvm.amdgcn.workitem.id.x()
                  %sum = add i32 %last, %copied
                  %more = mul i32 %id, %scalar
                  %all = add i32 %sum, %more
                  %result = insertvalue [40 x i32] zeroinitializer, i32 %all, 38
                  ret [40 x i32] %result
                }";
    let body = "%a = load i32, ptr addrspace(1) %from
                %b = load i32, ptr addrspace(1) %from.second
                %slot = alloca [3 x i32], addrspace(5)
                %third = getelementptr i32, ptr addrspace(5) %slot, i32 2
                store i32 %b, ptr addrspace(5) %third
                %many = insertelement <40 x i32> zeroinitializer, i32 %a, i32 39
                %result = call [40 x i32] @spread(<40 x i32> %many, ptr addrspace(5) byval([3 x i32]) %slot, i32 inreg 3)
                %given = extractvalue [40 x i32] %result, 38
                %kept = load i32, ptr addrspace(5) %third
                %r = add i32 %given, %kept
                store i32 %r, ptr addrspace(1) %to";
    check_on(&PROCESSORS, &kernel(body, rest), &edges(32, 70), |lane, a, b| {
        (a + 2 * b + 3 * lane as u64) & 0xffff_ffff
    });
}

#[test]
fn each_lane_may_call_another_function() {
    let rest = "define internal i32 @twice(i32 %x) {\n%y = shl i32 %x, 1\nret i32 %y\n}
                define internal i32 @depth(i32 %x) {
                  %is_last = icmp eq i32 %x, 0
                  br i1 %is_last, label %last, label %more
                last:
                  ret i32 100
                more:
                  %less = sub i32 %x, 1
                  %below = call i32 @depth(i32 %less)
                  %y = add i32 %below, %x
                  ret i32 %y
                }";
    let body = "%is_odd = trunc i32 %a to i1\n%callee = select i1 %is_odd, ptr @twice, ptr @depth\n%r = call i32 %callee(i32 %b)";
    let rows: Vec<_> = (0..70).map(|lane| [lane / 3, lane % 5]).collect();
    check("i32", body, rest, &rows, |a, b| if a % 2 == 1 { 2 * b } else { 100 + b * (b + 1) / 2 });
}

#[test]
fn a_flat_pointer_reaches_every_segment() {
    let body = "%a = load i64, ptr addrspace(1) %from
                %slot = alloca i64, addrspace(5)
                %private = addrspacecast ptr addrspace(5) %slot to ptr
                %own = getelementptr i64, ptr addrspace(3) @table, i32 %lane
                %shared = addrspacecast ptr addrspace(3) %own to ptr
                %global = addrspacecast ptr addrspace(1) %to to ptr
                %third = urem i32 %lane, 3
                %is_first = icmp eq i32 %third, 0
                %is_second = icmp eq i32 %third, 1
                %other = select i1 %is_second, ptr %shared, ptr %global
                %place = select i1 %is_first, ptr %private, ptr %other
                store volatile i64 %a, ptr %place
                %back = load volatile i64, ptr %place
                %is_shared = call i1 @llvm.amdgcn.is.shared(ptr %place)
                %one = zext i1 %is_shared to i64
                %r = add i64 %back, %one
                store i64 %r, ptr addrspace(1) %to";
    let source = kernel(body, "@table = addrspace(3) global [70 x i64] poison");
    check_on(&PROCESSORS[1..], &source, &edges(64, 70), |lane, a, _| a.wrapping_add((lane % 3 == 1).into()));
}

#[test]
fn atomic_operations_work_in_lds_and_global_memory() {
    type Update = fn(u64, u64) -> u64;
    let operations: [(&str, Update); 5] = [
        ("add", u64::wrapping_add),
        ("umax", u64::max),
        ("xchg", |_, b| b),
        ("nand", |a, b| !(a & b)),
        ("uinc_wrap", |a, b| if a >= b { 0 } else { a + 1 }),
    ];
    for ((name, operation), (space, bits)) in operations.into_iter().zip([(3, 64), (1, 32), (3, 32), (1, 64), (1, 64)])
    {
        let place = if space == 3 {
            "getelementptr T, ptr addrspace(3) @table, i32 %lane"
        } else {
            "getelementptr i8, ptr addrspace(1) %to, i32 0"
        };
        let body = format!(
            "%place = {place}
             store atomic T %a, ptr addrspace({space}) %place release, align 8
             %old = atomicrmw {name} ptr addrspace({space}) %place, T %b syncscope(\"agent\") acq_rel
             %new = load atomic T, ptr addrspace({space}) %place seq_cst, align {}
             %r = xor T %old, %new",
            bits / 8
        );
        let (ty, mask) = (format!("i{bits}"), u64::MAX >> (64 - bits));
        let body = body.replace('T', &ty).replace("align 8", &format!("align {}", bits / 8));
        check(&ty, &body, "@table = addrspace(3) global [70 x i64] poison", &edges(bits, 70), |a, b| {
            (a ^ operation(a, b)) & mask
        });
    }
}

#[test]
fn lanes_vote_and_read_each_other() {
    let body = "%is_odd = trunc i32 %lane to i1
                br i1 %is_odd, label %odd, label %end
              odd:
                %a = load i64, ptr addrspace(1) %from
                %is_large = icmp ugt i64 %a, 4
                %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %is_large)
                %first = call i64 @llvm.amdgcn.readfirstlane.i64(i64 %a)
                %r = add i64 %votes, %first
                store i64 %r, ptr addrspace(1) %to
                br label %end
              end:";
    let rows: Vec<_> = (0..8).map(|lane| [lane + 1, 0]).collect();
    check_on(&PROCESSORS, &kernel(body, ""), &rows, |lane, _, _| if lane % 2 == 1 { 0b1010_0000 + 2 } else { 0 });
}

#[test]
fn a_resource_may_differ_between_lanes() {
    let body = "%resource = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %from, i16 0, i32 16, i32 159744)
                %second = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %resource, i32 8, i32 0, i32 0)
                %r = sub i32 %a, %second";
    check("i32", body, "", &edges(32, 70), |a, b| a.wrapping_sub(b) & 0xffff_ffff);
}

#[test]
fn inline_assembly_gets_its_operands() {
    let body = r#"%x = call i32 asm "v_xor_b32 $0, $1, $2", "=v,s,v,~{v1},~{vcc}"(i32 255, i32 %a)
                  %r = call i32 asm "v_lshlrev_b32 $0, $2, $0", "={v7},0,n"(i32 %x, i32 3)"#;
    check("i32", body, "", &edges(32, 8), |a, _| (a ^ 255) << 3 & 0xffff_ffff);
}

#[test]
fn an_early_output_of_inline_assembly_shares_no_register_with_an_input() {
    for constraints in ["=&v,0,v", "=&{v1},0,v", "=&{v0},v,v", "=&{v1},v,v", "=&{v2},v,v"] {
        let body =
            format!(r#"%r = call i32 asm "v_not_b32 $0, $1\0Av_xor_b32 $0, $0, $2", "{constraints}"(i32 %a, i32 %a)"#);
        check("i32", &body, "", &edges(32, 8), |_, _| 0xffff_ffff);
    }
    let body = r#"%r = call i32 asm "v_not_b32 v1, v1\0Av_xor_b32 $0, v1, $2", "=v,{v1},v,~{v1}"(i32 %a, i32 %a)"#;
    check("i32", body, "", &edges(32, 8), |_, _| 0xffff_ffff);
}

#[test]
fn a_function_may_have_thousands_of_stack_slots() {
    let mut callee = String::from("define i32 @f(i32 %x) {\n");
    for slot in 0..6000 {
        writeln!(callee, "%s{slot} = alloca i32, addrspace(5)\nstore volatile i32 %x, ptr addrspace(5) %s{slot}")
            .unwrap();
    }
    callee += "%r = load volatile i32, ptr addrspace(5) %s5999\nret i32 %r }";
    let body = "%a = load i32, ptr addrspace(1) %from\n%r = call i32 @f(i32 %a)\nstore i32 %r, ptr addrspace(1) %to";
    check_on(&[("gfx900", "")], &kernel(body, &callee), &[[5, 0], [7, 0]], |_, a, _| a);
}
