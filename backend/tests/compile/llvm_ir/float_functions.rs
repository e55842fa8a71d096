// `front_ends` compiles this file with rustc for the simulator, and includes it to compute the expected results.

static COEFFICIENTS: [f32; 4] = [0.1, -2.7e-3, core::f32::consts::PI, 1.0e-40];

#[inline(never)]
fn evaluate_polynomial(x: f32) -> f32 {
    COEFFICIENTS.iter().fold(0.0, |sum, coefficient| sum * x + coefficient)
}

pub extern "C" fn transform_floats(input: &[f32; 4], output: &mut [f32; 8]) {
    let [a, b, c, d] = *input;
    output[0] = evaluate_polynomial(a);
    output[1] = (f64::from(b) * 0.1 + 1e-300) as f32;
    output[2] = (c / 3.3).max(f32::NEG_INFINITY).clamp(-0.3, 70.7);
    output[3] = if d < 0.0 { f32::INFINITY } else { d % 0.7 };
    output[4] = f32::from((a * 100.1) as u8) + b.signum();
    output[5] = input.iter().map(|x| x.abs() * 0.3).sum();
    output[6] = a.midpoint(b).to_degrees().copysign(d);
    output[7] = COEFFICIENTS[c as usize % 4];
}
