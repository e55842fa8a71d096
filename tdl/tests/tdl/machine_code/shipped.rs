//! Random words through the shipped descriptions.

use super::build;

/// `ROUND_TRIP_WORDS` asks for a longer run.
fn goes_round(path: &str, usual: usize) {
    let count = std::env::var("ROUND_TRIP_WORDS").map_or(usual, |count| count.parse().unwrap());
    let (target, messages) = build(&format!("include \"{path}\""));
    assert_eq!(messages, "");
    assert!(target.round_trip(1, count).unwrap() > count / 10);
}

#[test]
fn riscv() {
    goes_round("riscv/riscv.tdl", 20_000);
}

#[test]
fn amdgpu() {
    goes_round("amdgpu/amdgpu.tdl", 4_000);
}
