//! Puts the steps of a routine together: cells, jumps, alternatives, and the removal of what is never read.

use rustc_hash::FxHashMap;
use tdl_runtime::Operand;
use tdl_runtime::machine_code::rows::{CaseRow, FRAME, NONE, Step, code};

use crate::table::TableBuilder;

/// So many alternatives in a row that each start by comparing one cell with a number get a `SWITCH`.
const MIN_CASES: usize = 5;

/// The tool that a routine is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    Print,
    Parse,
    Encode,
    Decode,
}

impl Mode {
    pub fn is_text(self) -> bool {
        matches!(self, Self::Print | Self::Parse)
    }

    /// Whether the tool starts from the operands.
    pub fn knows_leaves(self) -> bool {
        matches!(self, Self::Print | Self::Encode)
    }

    pub fn tool(self) -> &'static str {
        ["printer", "parser", "encoder", "decoder"][self as usize]
    }
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source {
    Constant(Operand),
    Cell(u8),
}

/// A finished routine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Routine {
    pub start: u32,
    /// How many cells it needs, with those of the routines that it calls.
    pub cells: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(usize);

#[derive(Clone, Copy)]
enum Item {
    /// A step, and where it goes if it fails.
    Step(Step, Option<Label>),
    Place(Label),
}

/// A routine that is being written.
pub(super) struct Code {
    items: Vec<Item>,
    label_count: usize,
    /// Where each alternative starts among the items, and its label.
    alternatives: Vec<(usize, Label)>,
    /// Where steps go if they fail; `None` fails the routine.
    pub otherwise: Option<Label>,
    /// Where they go once the alternative has read or written something.
    retry: Option<Label>,
    /// The slot that steps are about.
    pub slot: u8,
    /// The cells below this one belong to the caller.
    interface: usize,
    next_cell: usize,
    cells: usize,
    /// The cells that another routine reads.
    pinned: [bool; FRAME],
}

/// A step with its cells.
pub(super) fn step(code: u8, a: u8, b: u8, wide: u64) -> Step {
    Step { code, a, b, wide, ..Step::default() }
}

impl Code {
    pub fn new(interface: usize) -> Self {
        let (items, alternatives, otherwise, retry) = Default::default();
        let (next_cell, cells, pinned) = (interface, interface, [false; FRAME]);
        Self { items, label_count: 0, alternatives, otherwise, retry, slot: NONE, interface, next_cell, cells, pinned }
    }

    pub fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.items.push(Item::Place(label));
    }

    pub fn push(&mut self, step: Step) {
        self.push_to(step, self.otherwise);
    }

    pub fn push_to(&mut self, step: Step, otherwise: Option<Label>) {
        self.items.push(Item::Step(Step { slot: self.slot, ..step }, otherwise));
    }

    pub fn jump(&mut self, to: Option<Label>) {
        self.push_to(step(code::FAIL, 0, 0, 0), to);
    }

    /// Notes that a failure from here on has something to take back.
    pub fn advance(&mut self) {
        self.otherwise = self.retry.or(self.otherwise);
    }

    pub fn new_cell(&mut self) -> u8 {
        self.next_cell += 1;
        self.cells = self.cells.max(self.next_cell);
        (self.next_cell - 1) as u8
    }

    /// Sets `count` cells aside for a routine that needs `cells` in all, and gives the first.
    pub fn window(&mut self, count: usize, cells: u32) -> u8 {
        let first = self.next_cell;
        self.next_cell += count;
        self.cells = self.cells.max(self.next_cell).max(first + cells as usize);
        self.pinned.iter_mut().skip(first).take(count).for_each(|is_pinned| *is_pinned = true);
        first as u8
    }

    /// Frees the cells from this one up.
    pub fn release(&mut self, first: u8) {
        self.next_cell = first.into();
    }

    /// Runs a step that writes a new cell, or `home`.
    pub fn compute(&mut self, step: Step, home: Option<u8>) -> Source {
        let a = home.unwrap_or_else(|| self.new_cell());
        self.push(Step { a, ..step });
        Source::Cell(a)
    }

    pub fn copy(&mut self, to: u8, source: Source) {
        self.push(match source {
            Source::Cell(cell) if cell == to => return,
            Source::Cell(cell) => step(code::MOVE, to, cell, 0),
            Source::Constant(Operand::Immediate(value)) => step(code::NUMBER, to, 0, value as u64),
            Source::Constant(Operand::Register(register)) => step(code::REGISTER, to, 0, register.index() as u64),
            Source::Constant(_) => step(code::ABSENT, to, 0, 0),
        });
    }

    /// A cell that holds a value.
    pub fn cell(&mut self, source: Source) -> u8 {
        if let Source::Cell(cell) = source {
            return cell;
        }
        let cell = self.new_cell();
        self.copy(cell, source);
        cell
    }

    /// Starts an alternative, which [`end_alternative`](Self::end_alternative) must be given back.
    pub fn start_alternative(&mut self) -> Label {
        let (start, next) = (self.new_label(), self.new_label());
        self.alternatives.push((self.items.len(), start));
        self.place(start);
        (self.otherwise, self.retry, self.next_cell) = (Some(next), Some(self.new_label()), self.interface);
        next
    }

    /// Ends an alternative. What fails in it goes on with whatever comes next.
    pub fn end_alternative(&mut self, next: Label) {
        self.remove_unread(self.alternatives.last().map_or(0, |&(start, _)| start));
        let start = self.alternatives.last().map_or(0, |&(start, _)| start);
        let can_fail_to =
            |item: &Item| matches!(item, Item::Step(step, to) if *to == self.retry && can_fail(step.code));
        if let Some(retry) = self.retry.filter(|_| self.items[start..].iter().any(can_fail_to)) {
            self.place(retry);
            self.push(step(code::RETRY, 0, 0, 0));
        }
        self.place(next);
        (self.otherwise, self.retry) = (None, None);
    }

    /// Drops the steps from `start` on that only write a cell which no later one reads.
    fn remove_unread(&mut self, start: usize) {
        let mut is_read = std::mem::replace(&mut self.pinned, [false; FRAME]);
        is_read.iter_mut().take(self.interface).for_each(|is_read| *is_read = true);
        let mut kept = self.items.len();
        for index in (start..self.items.len()).rev() {
            if let Item::Step(step, _) = self.items[index] {
                if code::is_pure(step.code) && !is_read[usize::from(step.a)] {
                    continue;
                }
                [step.b, step.c, step.d].into_iter().for_each(|cell| is_read[usize::from(cell)] = true);
            }
            kept -= 1;
            self.items[kept] = self.items[index];
        }
        self.items.drain(start..kept);
    }

    /// The cell and the number that the alternative at this item starts by comparing.
    fn key(&self, start: usize) -> Option<(u8, i64)> {
        let mut steps = self.items[start..]
            .iter()
            .filter_map(|item| if let Item::Step(step, _) = item { Some(step) } else { None });
        let first = steps.find(|step| step.code != code::CHECK_PREDICATES)?;
        (first.code == code::CHECK_NUMBER).then_some((first.b, first.wide as i64))
    }

    /// Puts a `SWITCH` before each long run of alternatives with keys. Gives the cases of each, the last switch first.
    fn add_switches(&mut self) -> Vec<Vec<(i64, Label)>> {
        let keyed: Vec<_> = self.alternatives.iter().map(|&(start, label)| (start, label, self.key(start))).collect();
        let cell = |key: Option<(u8, i64)>| key.map(|(cell, _)| cell);
        let (mut switches, mut after) = (Vec::new(), None);
        for run in keyed.chunk_by(|one, other| cell(one.2).is_some() && cell(one.2) == cell(other.2)).rev() {
            let (start, label, key) = run[0];
            let mut entry = label;
            if let Some(cell) = cell(key).filter(|_| run.len() >= MIN_CASES) {
                entry = self.new_label();
                let switch = Step { slot: NONE, ..step(code::SWITCH, 0, cell, 0) };
                self.items.splice(start..start, [Item::Place(entry), Item::Step(switch, after)]);
                switches.push(run.iter().filter_map(|&(_, label, key)| Some((key?.1, label))).collect());
            }
            after = Some(entry);
        }
        switches
    }

    /// The steps, with their jumps worked out; `None` if they need too many cells or jump too far.
    fn link(mut self, table: &mut TableBuilder) -> Option<(Vec<Step>, u32)> {
        if self.alternatives.is_empty() {
            self.remove_unread(0);
        }
        let mut switches = self.add_switches();
        let (mut positions, mut count) = (vec![0; self.label_count], 0);
        for item in &self.items {
            match item {
                Item::Place(label) => positions[label.0] = count,
                Item::Step(..) => count += 1,
            }
        }
        let mut steps = Vec::with_capacity(count as usize);
        for item in &self.items {
            let &Item::Step(mut step, to) = item else { continue };
            let here = steps.len() as i32;
            // A label past the last step fails the routine, as no label does.
            if let Some(to) = to.map(|to| positions[to.0]).filter(|&to| to < count && can_fail(step.code)) {
                step.otherwise = (to - here).try_into().ok()?;
            }
            if step.code == code::SWITCH {
                let mut cases: Vec<_> = switches
                    .pop()?
                    .iter()
                    .map(|&(value, to)| CaseRow { value, jump: positions[to.0] - here })
                    .collect();
                cases.sort_by_key(|case| case.value);
                let list = table.list(&cases);
                step.wide = Step::pair(list.start, list.length);
            }
            steps.push(step);
        }
        if steps.last().is_none_or(|last| ![code::RETURN, code::FAIL, code::CHOOSE].contains(&last.code)) {
            steps.push(Step { slot: NONE, ..step(code::FAIL, 0, 0, 0) });
        }
        (self.cells < FRAME).then_some((steps, self.cells as u32))
    }
}

fn can_fail(code: u8) -> bool {
    !code::is_pure(code) && ![code::RETURN, code::RETRY, code::OFFER].contains(&code)
}

/// The steps of all routines. Equal routines are stored once.
#[derive(Default)]
pub(super) struct Routines {
    pub steps: Vec<Step>,
    starts: FxHashMap<Vec<Step>, u32>,
}

impl Routines {
    /// `None` if the routine is too large for the interpreter.
    pub fn add(&mut self, code: Code, table: &mut TableBuilder) -> Option<Routine> {
        let (steps, cells) = code.link(table)?;
        let start = *self.starts.entry(steps).or_insert_with_key(|steps| {
            self.steps.extend(steps);
            (self.steps.len() - steps.len()) as u32
        });
        Some(Routine { start, cells })
    }
}
