//! What the compiler asks of an instruction again and again, read from the description once for each opcode.

use std::sync::OnceLock;

use smallvec::SmallVec;
use tdl_defs::amdgpu::{TARGET, classes, fields, opcodes, registers as named};
use tdl_runtime::meaning::{InstructionKind, Queue};
use tdl_runtime::{Opcode, Operand, OperandInfo, OperandKind, Operands, Properties, Register};

use super::chip::Chip;
use super::registers;
use super::words::WIDEST_TUPLE;
use crate::allocation::Bank;

/// The part of the machine that runs an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Scalar,
    Vector,
    ScalarMemory,
    VectorMemory,
    DataShare,
    Other,
}

/// What an operand takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    /// The bank of its register; `None` if either will do.
    pub bank: Option<Bank>,
    pub is_mask: bool,
    pub takes_constant: bool,
    /// Whether `neg` and `abs` follow it.
    pub has_signs: bool,
    pub is_early: bool,
    pub tied: Option<usize>,
}

pub(super) struct Shape {
    pub unit: Unit,
    pub properties: Properties,
    pub slots: Vec<Slot>,
    pub results: usize,
    pub changes_scc: bool,
    /// The positions of the sources that share the constant bus, but for a mask.
    pub sources: SmallVec<usize, 3>,
    /// How many scalar registers and literals it may read.
    pub bus_width: usize,
    /// Its 32-bit encoding.
    pub short: Option<Opcode>,
    /// The instruction that does the same with the first two sources exchanged.
    pub exchanged: Option<Opcode>,
    /// The positions of `tfe` and `lwe`.
    pub failure_flags: SmallVec<usize, 2>,
    pub queues: SmallVec<Queue, 3>,
    /// A bit for each of the processor's hazards that it can start, and for each that it can suffer.
    pub started_hazards: u64,
    pub suffered_hazards: u64,
}

/// The kind of instruction that the description has for each unit. The first that fits counts.
const UNITS: [(&str, Unit); 5] = [
    ("ScalarALU", Unit::Scalar),
    ("VectorALU", Unit::Vector),
    ("ScalarMemory", Unit::ScalarMemory),
    ("VectorMemory", Unit::VectorMemory),
    ("LaneMemory", Unit::DataShare),
];

pub(super) struct Shapes {
    known: Vec<OnceLock<Box<Shape>>>,
    units: Vec<(InstructionKind, Unit)>,
    /// The kinds that start and suffer each of the processor's hazards.
    hazards: Vec<[InstructionKind; 2]>,
    /// For each bank, the first tuple of each size. A class that has none of them does not take the bank.
    first_tuples: [Vec<Register>; 2],
}

impl Shapes {
    pub fn new(chip: &Chip) -> Self {
        let first_tuples =
            |bank| (1..=WIDEST_TUPLE as u32).filter_map(|words| registers::tuple(bank, 0, words)).collect();
        Self {
            known: TARGET.opcodes().map(|_| OnceLock::new()).collect(),
            units: UNITS.into_iter().filter_map(|(name, unit)| Some((TARGET.kind_named(name)?, unit))).collect(),
            hazards: TARGET.hazards(&chip.subtarget).map(|hazard| hazard.kinds()).collect(),
            first_tuples: [Bank::Scalar, Bank::Vector].map(first_tuples),
        }
    }

    #[inline]
    pub fn get(&self, chip: &Chip, opcode: Opcode) -> &Shape {
        self.known[opcode.index()].get_or_init(|| Box::new(Shape::new(self, chip, opcode)))
    }
}

/// The instruction with this name, if the processor has it.
pub(super) fn available(chip: &Chip, name: &str) -> Option<Opcode> {
    TARGET.opcode_named(name).filter(|&opcode| chip.subtarget.satisfies_all(TARGET.info(opcode).predicates()))
}

/// An instruction's operands, of which some are given by name. Other numbers are zero, and other registers absent.
pub(super) fn operands_by_name(opcode: Opcode, given: &[(&str, Operand)]) -> Operands {
    let operand = |info: OperandInfo<'_>| match given.iter().find(|given| given.0 == info.name) {
        Some(given) => given.1,
        None if info.class.is_some() => Operand::Absent,
        None => Operand::Immediate(0),
    };
    TARGET.info(opcode).operands().map(operand).collect()
}

impl Shape {
    fn new(shapes: &Shapes, chip: &Chip, opcode: Opcode) -> Self {
        let info = TARGET.info(opcode);
        let kinds: SmallVec<InstructionKind, 4> = TARGET.possible_kinds(opcode).collect();
        let unit = shapes.units.iter().find(|(kind, _)| kinds.contains(kind)).map_or(Unit::Other, |&(_, unit)| unit);
        let mut slots: Vec<_> = info.operands().map(|operand| Slot::new(shapes, &operand)).collect();
        if matches!(opcode, opcodes::V_READLANE_B32 | opcodes::V_READFIRSTLANE_B32) {
            slots[1] = Slot { bank: Some(Bank::Vector), takes_constant: false, ..slots[1] };
        }
        let is_source = |&position: &usize| position >= info.output_count() && slots[position].takes_constant;
        let twin = |name: &str, suffix: &str| available(chip, &format!("{name}{suffix}"));
        let (stem, suffix) = info.name().strip_suffix("_e64").map_or((info.name(), ""), |stem| (stem, "_e64"));
        let is_wide_shift = stem.ends_with("64") && stem.contains("SH");
        let [started_hazards, suffered_hazards] = [0, 1].map(|side| {
            shapes.hazards.iter().rev().fold(0, |set, hazard| set << 1 | u64::from(kinds.contains(&hazard[side])))
        });
        Self {
            unit,
            properties: info.properties(),
            results: info.output_count(),
            changes_scc: info.implicit_defs().any(|it| it == named::SCC)
                || info.is(Properties::CALL | Properties::PSEUDO),
            sources: (0..slots.len()).filter(is_source).filter(|_| unit == Unit::Vector).collect(),
            bus_width: if chip.generation >= 10 && !is_wide_shift { 2 } else { 1 },
            short: if suffix.is_empty() { None } else { twin(stem, "_e32") },
            exchanged: if info.is(Properties::COMMUTABLE) {
                Some(opcode)
            } else {
                fields::reversed(opcode).and_then(|name| twin(name, suffix))
            },
            failure_flags: ["tfe", "lwe"].iter().filter_map(|name| info.operand_named(name)).collect(),
            queues: TARGET.queues_of(&chip.subtarget, opcode).collect(),
            started_hazards,
            suffered_hazards,
            slots,
        }
    }

    pub fn is(&self, properties: Properties) -> bool {
        self.properties.intersects(properties)
    }
}

impl Slot {
    fn new(shapes: &Shapes, operand: &OperandInfo<'_>) -> Self {
        let class = operand.class.map(|class| TARGET.register_class(class));
        let banks =
            class.map(|class| shapes.first_tuples.each_ref().map(|tuples| tuples.iter().any(|&it| class.contains(it))));
        Self {
            bank: banks
                .filter(|banks| banks[0] != banks[1])
                .map(|banks| if banks[0] { Bank::Scalar } else { Bank::Vector }),
            is_mask: operand.class == Some(classes::SREG_1),
            takes_constant: operand.kind == OperandKind::RegisterOrImmediate && operand.class != Some(classes::SREG_1),
            has_signs: operand.name.ends_with(".source"),
            is_early: operand.is_early_clobber,
            tied: operand.tied,
        }
    }
}
