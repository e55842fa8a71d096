//! The functions of `<math.h>` that are built from other operations agree with Rust's, on both targets.

use crate::random::Random;
use crate::{SM_90, simulate};

const EDGES: [f32; 12] =
    [0.0, 1e-45, 3e-39, f32::MIN_POSITIVE, 0.5, 1.0, 2.0, 3.0, 88.5, f32::MAX, f32::INFINITY, f32::NAN];
const TARGETS: [&[&str]; 3] =
    [&["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx600"], &["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1010"], SM_90];

/// Every pair of edges, with either sign, and then pairs of numbers up to `size`.
fn rows(size: f32) -> Vec<[f32; 2]> {
    let (edges, mut random) = (EDGES.map(|edge| [edge, -edge]).concat(), Random(3));
    let pairs = edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b]));
    pairs.chain((0..400).map(|_| [(); 2].map(|()| random.next() as i32 as f32 / i32::MAX as f32 * size))).collect()
}

/// `body` makes the `float` `%r` from `%a` and `%b`. It must lie within so many units in the last place of `wanted`.
#[track_caller]
fn check(targets: &[&[&str]], body: &str, rows: &[[f32; 2]], units: u32, wanted: impl Fn(f64, f64) -> f64) {
    let input: Vec<_> = rows.iter().flatten().flat_map(|number| number.to_le_bytes()).collect();
    for &flags in targets {
        let (kind, lane) =
            if flags == SM_90 { ("ptx", "nvvm.read.ptx.sreg.tid.x") } else { ("amdgpu", "amdgcn.workitem.id.x") };
        let source = format!(
            "define {kind}_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {{
               %lane = call i32 @llvm.{lane}()
               %first = getelementptr [2 x float], ptr addrspace(1) %in, i32 %lane
               %second = getelementptr float, ptr addrspace(1) %first, i32 1
               %a = load float, ptr addrspace(1) %first
               %b = load float, ptr addrspace(1) %second
               {body}
               %place = getelementptr float, ptr addrspace(1) %out, i32 %lane
               store float %r, ptr addrspace(1) %place
               ret void
             }}"
        );
        let output = simulate(flags, &source, rows.len(), &input, 4 * rows.len()).unwrap();
        for (&[a, b], got) in rows.iter().zip(output.chunks(4)) {
            let (got, wanted) = (f32::from_le_bytes(got.try_into().unwrap()), wanted(a.into(), b.into()) as f32);
            let is_near = got.to_bits().abs_diff(wanted.to_bits()) <= units && !got.is_nan();
            assert!(
                is_near || (got.is_nan() && wanted.is_nan()),
                "{}: {got:e}, not {wanted:e}, of {a:e}, {b:e}: {body}",
                flags[1]
            );
        }
    }
}

#[test]
fn frexp_is_exact() {
    let exponent = |a: f64| if a.is_normal() { (a.to_bits() >> 52 & 0x7ff) as i32 - 1022 } else { 0 };
    let fraction = |a: f64, _| a * 2f64.powi(-exponent(a));
    let call = "%pair = call { float, i32 } @llvm.frexp.f32.i32(float %a)";
    check(&TARGETS, &format!("{call}\n%r = extractvalue {{ float, i32 }} %pair, 0"), &rows(1e-37), 0, fraction);
    let body = format!("{call}\n%e = extractvalue {{ float, i32 }} %pair, 1\n%r = sitofp i32 %e to float");
    check(&TARGETS, &body, &rows(1e-37), 0, |a, _| exponent(a).into());
    let body = "%wide = fpext float %a to double
        %both = insertelement <2 x double> zeroinitializer, double %wide, i32 1
        %pair = call { <2 x double>, <2 x i32> } @llvm.frexp.v2f64.v2i32(<2 x double> %both)
        %fractions = extractvalue { <2 x double>, <2 x i32> } %pair, 0
        %fraction = extractelement <2 x double> %fractions, i32 1
        %r = fptrunc double %fraction to float";
    check(&TARGETS, body, &rows(1e9), 0, fraction);
}

#[test]
fn modf_keeps_the_sign() {
    let part = |index| {
        format!(
            "%pair = call {{ float, float }} @llvm.modf.f32(float %a)\n%r = extractvalue {{ float, float }} %pair, {index}"
        )
    };
    check(&TARGETS, &part(0), &rows(9.0), 0, |a, _| if a.is_infinite() { 0.0 } else { a.fract() }.copysign(a));
    check(&TARGETS, &part(1), &rows(9.0), 0, |a, _| a.trunc());
}

#[test]
fn exponentials_and_logarithms_lose_no_digits_to_the_change_of_base() {
    check(&TARGETS, "%r = call contract float @llvm.exp.f32(float %a)", &rows(110.0), 3, |a, _| a.exp());
    check(&TARGETS, "%r = call float @llvm.exp10.f32(float %a)", &rows(47.0), 3, |a, _| 10f64.powf(a));
    // PTX has a logarithm only under `afn`.
    check(&TARGETS[..2], "%r = call float @llvm.log.f32(float %a)", &rows(4.0), 3, |a, _| a.ln());
    check(&TARGETS[..2], "%r = call float @llvm.log10.f32(float %a)", &rows(1e30), 3, |a, _| a.log10());
}

#[test]
fn powers_have_the_signs_and_special_cases_of_c() {
    let is_plain = |number: &f32| !(number.is_subnormal() || (4.0..=f32::MAX).contains(&number.abs()));
    let rows: Vec<_> = rows(3.0).into_iter().filter(|row| row.iter().all(is_plain)).collect();
    check(&TARGETS, "%r = call afn float @llvm.pow.f32(float %a, float %b)", &rows, 1000, f64::powf);
    let rows: Vec<_> = (-40..40).map(|power| [-1.5, power as f32]).chain([[-1.0, -2147483648.0], [0.0, 0.0]]).collect();
    let body = "%n = fptosi float %b to i32\n%r = call float @llvm.powi.f32.i32(float %a, i32 %n)";
    check(&TARGETS, body, &rows, 4, f64::powf);
    check(&TARGETS, "%r = call float @llvm.powi.f32.i32(float %b, i32 -3)", &rows, 0, |_, b| b.powi(-3));
}

#[test]
fn a_tangent_and_a_pair_come_from_the_sine_and_the_cosine() {
    let rows = [[0.5, 0.0], [-1.0, 0.0], [2.5, 0.0]];
    check(&TARGETS, "%r = call afn float @llvm.tan.f32(float %a)", &rows, 100, |a, _| a.tan());
    let body = "%pair = call afn { float, float } @llvm.sincos.f32(float %a)
        %sine = extractvalue { float, float } %pair, 0
        %cosine = extractvalue { float, float } %pair, 1
        %r = fsub float %sine, %cosine";
    check(&TARGETS, body, &rows, 200, |a, _| a.sin() - a.cos());
}
