//! The interpreter of routines. The steps that all four tools share are here; a [`Tool`] adds its own.

use core::marker::PhantomData;

use super::CodeHooks;
use super::number::extend;
use super::rows::{CaseRow, Class, CodeRow, FRAME, MachineCodeRoot, Number, RegisterCodeRow, Step, code, kind, order};
use crate::operand_check::break_tie;
use crate::selection::Hooked;
use crate::table::{List, Rows, Table, Word};
use crate::{Opcode, Operand, Operation, Predicate, Register, Subtarget, Target, integer};

/// What a tool adds to the interpreter.
pub(super) trait Tool: Sized {
    /// How much the tool has read or written, so that a failed form can be taken back.
    fn position(&self) -> usize;
    fn rewind(&mut self, position: usize);
    /// The processor; `None` stands for one that satisfies everything.
    fn subtarget(&self) -> Option<&Subtarget>;
    /// Runs a step that is not a shared one.
    fn step(&mut self, machine: &mut Machine<'_>, step: Step, call: &mut Call) -> Outcome;
}

pub(super) enum Outcome {
    Next,
    Fail,
    Return,
    Jump(i32),
}

impl From<bool> for Outcome {
    #[inline(always)]
    fn from(holds: bool) -> Self {
        if holds { Self::Next } else { Self::Fail }
    }
}

/// The state of one run of a routine.
pub(super) struct Call {
    pub base: u8,
    /// The tool's position when the routine began.
    pub start: usize,
    /// One more than the position after the longest text that a form has matched.
    pub best: usize,
}

impl Call {
    #[inline(always)]
    pub fn at(&self, cell: u8) -> usize {
        self.base.wrapping_add(cell).into()
    }
}

/// A target's machine-code table, and the frame that its routines work on.
pub(super) struct Machine<'a> {
    pub target: Target<'a>,
    pub table: Table<'a>,
    pub root: MachineCodeRoot,
    pub words: &'a [Word],
    steps: Steps<'a>,
    pub instructions: Rows<'a, CodeRow>,
    pub registers: Rows<'a, RegisterCodeRow>,
    pub hooks: Option<&'a dyn CodeHooks>,
    /// A hook that was reached and is not there. Once this is set, no result counts.
    pub missing_hook: Option<u32>,
    /// The position of the step that failed the last routine.
    failed: usize,
    /// The position at which a paused routine goes on.
    next: usize,
    pub frame: [Operand; FRAME],
}

impl<'a> Machine<'a> {
    pub fn new(target: Target<'a>) -> Self {
        let table = target.machine_code;
        let root: MachineCodeRoot = table.root();
        let words = table.pools().0;
        let steps = &words[root.steps.start as usize..].as_flattened().as_chunks().0[..root.steps.length as usize];
        let (instructions, registers) = (table.list(root.instructions), table.list(root.registers));
        let frame = [Operand::Absent; FRAME];
        Self {
            target,
            table,
            root,
            words,
            steps,
            instructions,
            registers,
            hooks: None,
            missing_hook: None,
            failed: 0,
            next: 0,
            frame,
        }
    }

    /// Puts an instruction's operands into the frame, if it has so many.
    #[inline]
    pub fn load(&mut self, opcode: Opcode, operands: &[Operand]) -> Option<CodeRow> {
        let row = self.instructions.get(opcode.index()).unwrap_or_default();
        let slots = row.slots as usize;
        if operands.len() != slots && !(row.is_variadic && operands.len() > slots) {
            return None;
        }
        self.frame.iter_mut().zip(operands).for_each(|(cell, operand)| *cell = *operand);
        self.missing_hook = None;
        Some(row)
    }

    pub fn failed_step(&self) -> Step {
        self.steps.get(self.failed).map(Step::from_bytes).unwrap_or_default()
    }

    #[inline(always)]
    pub fn word(&self, position: usize) -> u32 {
        u32::from_le_bytes(self.words[position])
    }

    #[inline(always)]
    pub fn satisfies(&self, subtarget: Option<&Subtarget>, predicates: List<Predicate>) -> bool {
        let Some(subtarget) = subtarget else { return true };
        (0..predicates.length)
            .all(|index| subtarget.satisfies(Predicate(self.word((predicates.start + index) as usize))))
    }

    /// Whether a physical register is in a class.
    #[inline(always)]
    pub fn is_member(&self, class: Class, register: Register) -> bool {
        let index = register.index();
        !register.is_virtual()
            && index < self.root.registers.length as usize
            && self.word(class.members as usize + index / 32) >> (index % 32) & 1 != 0
    }

    /// The encoding of a member of the class that a step names.
    #[inline(always)]
    pub fn register_bits(&self, tool: &impl Tool, step: Step, operand: Operand) -> Option<i64> {
        let mut register = operand.register()?;
        if !self.is_member(step.class(), register) {
            register = (register.is_virtual() && tool.subtarget().is_none())
                .then(|| self.table.get(step.class().row).example)?;
        }
        Some(self.registers.get(register.index())?.encoding.into())
    }

    /// The entry of a step's list of registers.
    #[inline(always)]
    pub fn register_at(&self, step: Step, index: u64) -> Option<Operand> {
        let word = (index < step.high().into()).then(|| self.word(step.low() as usize + index as usize))?;
        Some(Register::physical(word.checked_sub(1)? & (u32::MAX >> 1)).into())
    }

    /// Writes a step's result, if there is one.
    #[inline(always)]
    pub fn put(&mut self, call: &Call, step: Step, value: Option<impl Into<Operand>>) -> Outcome {
        let Some(value) = value else { return Outcome::Fail };
        self.frame[call.at(step.a)] = value.into();
        Outcome::Next
    }

    /// Asks a hook, and notes if it is missing.
    pub fn hook<T>(
        &mut self,
        step: Step,
        ask: impl FnOnce(&dyn CodeHooks, &mut [Operand]) -> Hooked<Option<T>>,
    ) -> Option<T> {
        let answer = self.hooks.and_then(|hooks| ask(hooks, &mut self.frame).ok());
        if answer.is_none() {
            self.missing_hook = Some(step.low());
        }
        answer.flatten()
    }

    /// Runs a routine. If it fails, the tool is back where it was.
    #[inline(always)]
    pub fn run<T: Tool>(&mut self, tool: &mut T, routine: u32, base: u8) -> bool {
        let mut call = Call { base, start: tool.position(), best: 0 };
        let mut flow = dispatch(self, tool, self.steps_from(routine as usize), &mut call);
        while flow == Flow::Paused {
            flow = dispatch(self, tool, self.steps_from(self.next), &mut call);
        }
        flow == Flow::Done
    }

    #[inline(always)]
    fn steps_from(&self, position: usize) -> Steps<'a> {
        self.steps.get(position..).unwrap_or_default()
    }

    /// The steps from so far beyond the first of `steps`.
    #[inline(always)]
    fn steps_at(&self, steps: Steps<'_>, distance: i32) -> Steps<'a> {
        self.steps_from((self.steps.len() - steps.len()).wrapping_add_signed(distance as isize))
    }

    #[inline(always)]
    fn step<T: Tool>(&mut self, tool: &mut T, step: Step, call: &mut Call) -> Outcome {
        let cell = |cell: u8| &self.frame[call.at(cell)];
        let number = |at: u8| cell(at).immediate();
        let wide = step.wide as i64;
        let result = match step.code {
            code::NUMBER => Some(wide),
            code::REGISTER => return self.put(call, step, Some(Register::physical(step.low() & (u32::MAX >> 1)))),
            code::ABSENT => None,
            code::MOVE => return self.put(call, step, Some(*cell(step.b))),
            code::ADD => number(step.b).map(|value| value.wrapping_add(wide)),
            code::SLICE => number(step.b).map(|value| (value as u64 >> (step.c & 63)) as i64 & wide),
            code::JOIN => number(step.b).zip(number(step.c)).map(|(low, high)| low | high << (step.d & 63)),
            code::EXTEND => number(step.b).map(|value| extend(value, step.c)),
            code::UNARY => number(step.b).and_then(|value| unary(step.d, value)),
            code::BINARY => binary(step.d, number(step.b), number(step.c)),
            code::BINARY_WIDE => binary(step.d, number(step.b), Some(wide)),
            code::COMPARE => Some(compare(step.d, cell(step.b), cell(step.c)).into()),
            code::IS_KIND => Some((kind_of(cell(step.b)) & step.d != 0).into()),
            code::SATISFIES => Some(tool.subtarget().is_none_or(|it| it.satisfies(Predicate(step.low()))).into()),

            code::CHECK_NUMBER => return (number(step.b) == Some(wide)).into(),
            code::CHECK_REGISTER => {
                let is_it = |register: Register| !register.is_virtual() && register.index() == step.low() as usize;
                return cell(step.b).register().is_some_and(is_it).into();
            }
            code::CHECK => return compare(step.d, cell(step.b), cell(step.c)).into(),
            code::CHECK_WIDE => return compare(step.d, cell(step.b), &Operand::Immediate(wide)).into(),
            code::CHECK_CLEAR => return number(step.b).is_some_and(|value| value & wide == 0).into(),
            code::CHECK_FITS => {
                return (number(step.b).is_some_and(|it| extend(it, step.c) == it) == (step.d != 0)).into();
            }
            code::CHECK_KIND => return (kind_of(cell(step.b)) & step.d != 0).into(),
            code::CHECK_TIE => return (!break_tie(cell(step.b), cell(step.c))).into(),
            code::CHECK_PREDICATES => return self.satisfies(tool.subtarget(), step.list()).into(),
            code::CALL => {
                self.frame[call.at(step.a.wrapping_add(step.c))] = *cell(step.b);
                return self.run(tool, step.low(), call.base.wrapping_add(step.a)).into();
            }
            code::RETRY => {
                tool.rewind(call.start);
                return Outcome::Next;
            }
            code::SWITCH => {
                let cases = self.table.list::<CaseRow>(step.list());
                let Some(case) = number(step.b).and_then(|value| cases.search(value, |case| case.value)) else {
                    return Outcome::Fail;
                };
                return Outcome::Jump(case.jump);
            }
            code::FAIL => return Outcome::Fail,
            code::RETURN => return Outcome::Return,

            code::REGISTER_BITS => return self.put(call, step, self.register_bits(tool, step, *cell(step.b))),
            code::REGISTER_OF => {
                return self.put(call, step, number(step.b).and_then(|bits| self.register_at(step, bits as u64)));
            }
            code::NUMBER_BITS => return self.put(call, step, number(step.b).and_then(|it| Number::of(step).bits(it))),
            code::NUMBER_OF => return self.put(call, step, number(step.b).and_then(|it| Number::of(step).value(it))),
            code::NORMALIZE => {
                let fit = |value| Number::of(step).fit(value).map(Operand::Immediate);
                return self.put(call, step, number(step.b).map_or(Some(*cell(step.b)), fit));
            }
            code::ENCODE_HOOK | code::DECODE_HOOK => return self.value_hook(step, call),
            _ => return tool.step(self, step, call),
        };
        self.frame[call.at(step.a)] = result.map_or(Operand::Absent, Operand::Immediate);
        Outcome::Next
    }

    #[cold]
    fn value_hook(&mut self, step: Step, call: &Call) -> Outcome {
        let leaves = |first| call.at(first)..call.at(first) + usize::from(step.c);
        if step.code == code::ENCODE_HOOK {
            let bits = self.hook(step, |hooks, frame| hooks.encode(step.low(), &frame[leaves(step.b)]));
            return self.put(call, step, bits.map(|bits| bits as i64));
        }
        let Some(bits) = self.frame[call.at(step.b)].immediate() else { return Outcome::Fail };
        self.frame[leaves(step.a)].fill(Operand::Absent);
        self.hook(step, |hooks, frame| hooks.decode(step.low(), bits as u64, &mut frame[leaves(step.a)]))
            .is_some()
            .into()
    }
}

/// The steps from one on.
type Steps<'s> = &'s [[u8; 16]];

#[derive(PartialEq)]
enum Flow {
    Done,
    Failed,
    Paused,
}

/// A small function for each kind of step, which ends by jumping to that of the next step.
/// One large `match` in a loop would spill its registers and mispredict its one branch.
struct Handlers<T>(PhantomData<T>);

type Handler<T> = fn(&mut Machine<'_>, &mut T, Steps<'_>, &mut Call) -> Flow;

macro_rules! handlers {
    ($($row:literal)*) => {
        [$(
            handle::<T, $row, 0>, handle::<T, $row, 1>, handle::<T, $row, 2>, handle::<T, $row, 3>,
            handle::<T, $row, 4>, handle::<T, $row, 5>, handle::<T, $row, 6>, handle::<T, $row, 7>,
        )*]
    };
}

impl<T: Tool> Handlers<T> {
    const BY_CODE: [Handler<T>; 64] = {
        assert!(code::NAMES.len() <= 64);
        handlers!(0 1 2 3 4 5 6 7)
    };
}

#[inline(always)]
fn dispatch<T: Tool>(machine: &mut Machine<'_>, tool: &mut T, steps: Steps<'_>, call: &mut Call) -> Flow {
    let Some(&[code, ..]) = steps.first() else { return Flow::Failed };
    Handlers::<T>::BY_CODE[usize::from(code & 63)](machine, tool, steps, call)
}

fn handle<T: Tool, const ROW: u8, const COLUMN: u8>(
    machine: &mut Machine<'_>,
    tool: &mut T,
    steps: Steps<'_>,
    call: &mut Call,
) -> Flow {
    let Some((step, rest)) = steps.split_first() else { return Flow::Failed };
    match machine.step(tool, Step { code: 8 * ROW + COLUMN, ..Step::from_bytes(step) }, call) {
        Outcome::Next => go_on(machine, tool, rest, call),
        Outcome::Return => Flow::Done,
        Outcome::Jump(distance) => go_on(machine, tool, machine.steps_at(steps, distance), call),
        Outcome::Fail => fail(machine, tool, steps, call),
    }
}

/// What follows when the first of `steps` fails. Out of line, it leaves the handlers fewer registers to save.
#[inline(never)]
fn fail<T: Tool>(machine: &mut Machine<'_>, tool: &mut T, steps: Steps<'_>, call: &mut Call) -> Flow {
    match steps.first().map_or(0, |step| Step::from_bytes(step).otherwise) {
        0 => {
            machine.failed = machine.steps.len() - steps.len();
            tool.rewind(call.start);
            Flow::Failed
        }
        distance => go_on(machine, tool, machine.steps_at(steps, distance.into()), call),
    }
}

#[inline(always)]
fn go_on<T: Tool>(machine: &mut Machine<'_>, tool: &mut T, next: Steps<'_>, call: &mut Call) -> Flow {
    // Unoptimised code makes a call of the jump, so there each step gives its stack back.
    if cfg!(debug_assertions) {
        machine.next = machine.steps.len() - next.len();
        return Flow::Paused;
    }
    dispatch(machine, tool, next, call)
}

/// The [`kind`] of an operand.
#[inline(always)]
pub fn kind_of(operand: &Operand) -> u8 {
    match operand {
        Operand::Absent => kind::ABSENT,
        Operand::Register(_) => kind::REGISTER,
        Operand::Immediate(_) => kind::NUMBER,
        Operand::Label(_) | Operand::Symbol(..) => kind::SYMBOL,
    }
}

/// Whether two operands are in an [`order`]. What is not a number is only equal or unequal.
#[inline(always)]
pub fn compare(wanted: u8, left: &Operand, right: &Operand) -> bool {
    let (&Operand::Immediate(left), &Operand::Immediate(right)) = (left, right) else {
        return wanted & !order::SIGNED == if left == right { order::EQUAL } else { order::UNEQUAL };
    };
    let is_less = if wanted & order::SIGNED != 0 { left < right } else { (left as u64) < right as u64 };
    let found = if is_less { order::LESS } else { order::GREATER };
    wanted & if left == right { order::EQUAL } else { found } != 0
}

/// A generic operation on one 64-bit number.
pub fn unary(operation: u8, value: i64) -> Option<i64> {
    match Operation(operation.into()) {
        Operation::CTTZ => Some(value.trailing_zeros().into()),
        Operation::CTLZ => Some(value.leading_zeros().into()),
        operation => integer::apply(operation, 64, &[(value as u64).into()]).map(|result| result as i64),
    }
}

/// A generic operation on two 64-bit numbers.
#[inline]
pub fn binary(operation: u8, left: Option<i64>, right: Option<i64>) -> Option<i64> {
    let (operation, left, right) = (Operation(operation.into()), left?, right?);
    let count = || u32::try_from(right).ok();
    match operation {
        Operation::ADD => Some(left.wrapping_add(right)),
        Operation::SUB => Some(left.wrapping_sub(right)),
        Operation::AND => Some(left & right),
        Operation::OR => Some(left | right),
        Operation::XOR => Some(left ^ right),
        Operation::SHL => left.checked_shl(count()?),
        Operation::SRA => left.checked_shr(count()?),
        Operation::SRL => (left as u64).checked_shr(count()?).map(|result| result as i64),
        _ => rare_binary(operation, left, right),
    }
}

#[inline(never)]
fn rare_binary(operation: Operation, left: i64, right: i64) -> Option<i64> {
    integer::apply(operation, 64, &[(left as u64).into(), (right as u64).into()]).map(|result| result as i64)
}
