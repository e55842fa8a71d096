//! Seeded random programs go through the allocator and then the checker, which must also catch planted faults.

use super::*;

const BANKS: [Bank; 2] = [Bank::Scalar, Bank::Vector];

struct Generator {
    chance: fastrand::Rng,
    program: Program,
    /// The variables that are written on every path to the current step.
    defined: Vec<Slice>,
    depth: u32,
}

impl Generator {
    fn program(seed: u64) -> Program {
        let mut generator =
            Self { chance: fastrand::Rng::with_seed(seed), program: Program::new(0), defined: Vec::new(), depth: 0 };
        generator.start_block(&[]);
        for bank in BANKS {
            let input = generator.program.variable(bank, 2, true);
            generator.program.push_copy(Action::Copy, input, Slice::fixed(bank, 2, 2));
            generator.defined.push(input);
        }
        generator.region(3);
        generator.end_block();
        generator.program
    }

    fn start_block(&mut self, predecessors: &[u32]) {
        let start = self.program.steps.len();
        let predecessors = [predecessors.into(), predecessors.into()];
        self.program.blocks.push(BlockSteps { steps: start..start, predecessors, depth: self.depth });
    }

    fn end_block(&mut self) -> u32 {
        self.program.blocks.last_mut().unwrap().steps.end = self.program.steps.len();
        self.program.blocks.len() as u32 - 1
    }

    /// An aligned slice of a defined variable, with at most `most` words.
    fn input(&mut self, bank: Bank, most: u32) -> Slice {
        let of_bank: Vec<_> = self.defined.iter().filter(|&&slice| self.program.bank(slice) == bank).collect();
        let whole = *of_bank[self.chance.usize(..of_bank.len())];
        let size = (1 << self.chance.u32(..3)).min(most).min(whole.size.into());
        whole.part(size * self.chance.u32(..u32::from(whole.size) / size), size)
    }

    fn fill(&mut self, whole: Slice) {
        for word in whole.words() {
            let source = self.input(self.program.bank(whole), 1);
            self.program.push_copy(Action::Copy, whole.part(word, 1), source);
        }
    }

    fn region(&mut self, nesting: u32) {
        for _ in 0..self.chance.u32(3..12) {
            let (bank, size) = (BANKS[self.chance.usize(..2)], 1 << self.chance.u32(..3));
            let result = self.program.variable(bank, size, true);
            match self.chance.u32(..10) {
                0..=1 => self.fill(result),
                2..=3 if nesting > 0 => self.merge(result, nesting - 1),
                4 => {
                    let source = self.input(bank, 1);
                    self.program.push_copy(Action::Copy, Slice::fixed(bank, 0, 1), source);
                    let references =
                        [(Slice::fixed(bank, 0, 1), Access::Read), (Slice::fixed(bank, 0, size), Access::Write)];
                    self.program.push(Action::Call(0), &references.map(|(slice, access)| Reference { slice, access }));
                    self.program.push_copy(Action::Copy, result, Slice::fixed(bank, 0, size));
                }
                _ => self.instruction(result),
            }
            self.defined.push(result);
        }
    }

    fn instruction(&mut self, result: Slice) {
        let mut references = vec![Reference { slice: result, access: Access::Write }];
        match self.chance.u32(..5) {
            0 => references[0].access = Access::EarlyWrite,
            1 => {
                self.program.variables[result.variable as usize].is_written_once = false;
                self.fill(result);
                references.push(Reference { slice: result, access: Access::Read });
            }
            _ => {}
        }
        references.extend(BANKS.map(|bank| Reference { slice: self.input(bank, 4), access: Access::Read }));
        self.program.push(Action::Instruction(0), &references);
    }

    /// A loop or a skipped region, with `result` as its phi.
    fn merge(&mut self, result: Slice, nesting: u32) {
        let (is_loop, known) = (self.chance.bool(), self.defined.len());
        let carrier = self.program.variable(self.program.bank(result), result.size.into(), false);
        self.fill(carrier);
        let before = self.end_block();
        self.depth += u32::from(is_loop);
        self.start_block(&[before]);
        if is_loop {
            self.program.push_copy(Action::Copy, result, carrier);
            self.defined.push(result);
        }
        self.region(nesting);
        self.fill(carrier);
        let last = self.end_block();
        if is_loop {
            self.depth -= 1;
            self.program.blocks[before as usize + 1].predecessors.iter_mut().for_each(|list| list.push(last));
            return self.start_block(&[last]);
        }
        self.defined.truncate(known);
        self.start_block(&[before, last]);
        self.program.push_copy(Action::Copy, result, carrier);
    }
}

fn registers(bank: Bank, count: u32) -> Registers {
    let greatest_alignment = if bank == Bank::Scalar { 4 } else { 1 };
    Registers {
        available: (0..count).filter(|&it| it != 13).collect(),
        preserved: (8..count).collect(),
        greatest_alignment,
    }
}

#[test]
fn random_programs_pass_the_checker() {
    check_random_programs(liveness::Budget::new);
}

#[test]
fn approximate_live_ranges_pass_the_checker() {
    for per_read in [0, 2] {
        check_random_programs(|_| liveness::Budget { per_read, shared: 0 });
    }
}

fn check_random_programs(get_budget: impl Fn(&Program) -> liveness::Budget) {
    let mut slots = 0;
    for seed in 0..120 {
        let (original, count) = (Generator::program(seed), [12, 20, 200][seed as usize % 3]);
        let mut program = original.clone();
        for bank in BANKS {
            slots += allocate_within(&mut program, bank, &registers(bank, count), get_budget(&original)).unwrap();
        }
        for bank in BANKS {
            assert_eq!(check(&original, &program, bank, &registers(bank, count)), Ok(()), "seed {seed}");
        }
    }
    assert!(slots > 100, "the programs must exercise spilling");
}

/// Two values are made, gathered into a pair, and read as that.
fn pair_program() -> (Program, [Slice; 3]) {
    let mut program = Program::new(0);
    let [low, high, pair] = [1, 1, 2].map(|size| program.variable(Bank::Scalar, size, true));
    for slice in [high, low] {
        program.push(Action::Instruction(0), &[Reference { slice, access: Access::Write }]);
    }
    program.push_copy(Action::Copy, pair.part(0, 1), low);
    program.push_copy(Action::Copy, pair.part(1, 1), high);
    for slice in [pair, high] {
        program.push(Action::Instruction(0), &[Reference { slice, access: Access::Read }]);
    }
    program.blocks.push(BlockSteps { steps: 0..program.steps.len(), ..BlockSteps::default() });
    (program, [low, high, pair])
}

#[test]
fn the_parts_of_a_tuple_are_made_in_place() {
    let (mut program, slices) = pair_program();
    allocate(&mut program, Bank::Scalar, &registers(Bank::Scalar, 12)).unwrap();
    assert_eq!(slices.map(|slice| program.home(slice)), [0, 1, 0].map(Home::Register));
}

#[test]
fn the_checker_catches_planted_faults() {
    for (homes, fault) in [([0, 0, 2], "may not hold it"), ([4, 5, 1], "misaligned"), ([13, 1, 0], "reserved")] {
        let (original, slices) = pair_program();
        let mut program = original.clone();
        slices
            .iter()
            .zip(homes)
            .for_each(|(slice, home)| program.variables[slice.variable as usize].home = Home::Register(home));
        assert!(check(&original, &program, Bank::Scalar, &registers(Bank::Scalar, 20)).unwrap_err().contains(fault));
    }
}

#[test]
fn a_step_that_needs_too_many_registers_is_reported() {
    let (mut program, _) = pair_program();
    assert!(allocate(&mut program, Bank::Scalar, &registers(Bank::Scalar, 1)).is_err());
}
