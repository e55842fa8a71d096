//! A small seeded generator of numbers.

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.next() % end.max(1) as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// An integer of this width, most often one at which arithmetic changes its behaviour.
    pub fn edge(&mut self, bits: u32) -> u128 {
        let (any, power) =
            (u128::from(self.next()) << 64 | u128::from(self.next()), 1u128 << self.below(bits as usize));
        let choices = [
            any,
            any,
            any % power,
            any % 20,
            power,
            power - 1,
            power + 1,
            power.wrapping_neg(),
            !power,
            1 << (bits - 1),
            u128::MAX,
        ];
        self.pick(&choices) & (u128::MAX >> (128 - bits))
    }
}

/// The number in an environment variable, which lets a seeded test run longer or on other seeds.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("the setting is a number"))
}
