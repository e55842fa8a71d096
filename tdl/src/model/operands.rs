//! Reads an instruction's `outs`, `ins` and `Constraints` into a signature.
//!
//! A structured operand is flattened into its leaves, so that the slots are exactly the operand
//! list of a runtime `Inst`.

use std::ops::Range;

use tdl_runtime::machine_code::rows::kind;
use tdl_runtime::{OperandKind, RegisterClass, ValueType};

use super::instructions::Context;
use super::is_imported;
use crate::diagnostic::Diagnostic;
use crate::records::{Dag, Record, Value};

/// The most slots in one instruction.
const MAX_SLOTS: usize = 1024;
/// How deep structured operands may nest.
const MAX_DEPTH: usize = 32;

/// An operand as written in `outs` or `ins`, or a named part of one.
#[derive(Clone)]
pub struct NamedOperand<'r> {
    /// Its name, without `$`.
    pub name: &'r str,
    /// Its register class or operand record.
    pub record: Record<'r>,
    /// Whether it stands in `outs`.
    pub is_output: bool,
    /// The slots of its leaves.
    pub slots: Range<usize>,
    /// The entries of its `MIOperandInfo`; an unnamed one has an empty name.
    pub parts: Vec<NamedOperand<'r>>,
}

/// One place in an instruction's flat operand list.
#[derive(Clone)]
pub struct Slot<'r> {
    /// The operand's name; for a leaf of a structured one, the path to it: `address.base`.
    pub name: String,
    /// Its register class or operand record.
    pub record: Record<'r>,
    /// The values that it takes.
    pub kind: OperandKind,
    /// The class of the registers that it takes.
    pub class: Option<RegisterClass>,
    /// The `Type` of an operand record.
    pub value_type: Option<ValueType>,
    /// Whether the instruction writes it.
    pub is_output: bool,
    /// Whether it is written before every input has been read.
    pub is_early_clobber: bool,
    /// The slot that must hold the same register.
    pub tied: Option<usize>,
}

/// The operands of an instruction. Instructions with equal operand lists share one.
#[derive(Default)]
pub struct Signature<'r> {
    /// As written, outputs first.
    pub operands: Vec<NamedOperand<'r>>,
    /// Flattened.
    pub slots: Vec<Slot<'r>>,
    /// Whether more operands may follow.
    pub is_variadic: bool,
}

impl<'r> Signature<'r> {
    pub(super) fn read(instruction: Record<'r>, context: &Context<'_, 'r>) -> Result<Self, Diagnostic> {
        let mut reader = Reader { instruction, context, signature: Self::default() };
        reader.list("OutOperandList", true)?;
        reader.list("InOperandList", false)?;
        let constraints = instruction.get_string("Constraints").unwrap_or_default();
        for constraint in constraints.split(',').map(str::trim).filter(|constraint| !constraint.is_empty()) {
            reader.constrain(constraint)?;
        }
        Ok(reader.signature)
    }

    /// The operand with this name or path (`address.base`); else a part of an operand that has the name.
    pub fn find(&self, path: &str) -> Option<&NamedOperand<'r>> {
        let mut names = path.split('.');
        let first = names.next()?;
        let parts = self.operands.iter().flat_map(|operand| &operand.parts);
        let outer = self.operands.iter().chain(parts).find(|operand| operand.name == first)?;
        names.try_fold(outer, |operand, name| {
            // A part that the instruction renames keeps the name that its operand declares.
            let declared =
                || operand.record.get_dag("MIOperandInfo")?.arguments().position(|part| part.1 == Some(name));
            operand.parts.iter().find(|part| part.name == name).or_else(|| operand.parts.get(declared()?))
        })
    }

    /// The operands in `outs`.
    pub fn outputs(&self) -> &[NamedOperand<'r>] {
        &self.operands[..self.operands.partition_point(|operand| operand.is_output)]
    }

    /// The operands in `ins`.
    pub fn inputs(&self) -> &[NamedOperand<'r>] {
        &self.operands[self.outputs().len()..]
    }
}

struct Reader<'a, 'r> {
    instruction: Record<'r>,
    context: &'a Context<'a, 'r>,
    signature: Signature<'r>,
}

impl<'r> Reader<'_, 'r> {
    fn list(&mut self, field: &str, is_output: bool) -> Result<(), Diagnostic> {
        for (value, name) in self.instruction.dag(field)?.arguments() {
            let name = name.unwrap_or_default();
            let Some(operand) = self.operand(value, name, name, is_output)? else { continue };
            if operand.name.is_empty() && operand.parts.iter().all(|part| part.name.is_empty()) {
                return Err(self
                    .error(format!("operand `{value}` has no name"))
                    .help(format!("write `{value}:$name`")));
            }
            if !operand.name.is_empty() && self.signature.operands.iter().any(|other| other.name == operand.name) {
                return Err(self.error(format!("two operands are named `${}`", operand.name)));
            }
            self.signature.operands.push(operand);
        }
        Ok(())
    }

    /// Reads `Class:$name`, or `(Class $first, $second):$name`, which renames the parts. `variable_ops` gives `None`.
    fn operand(
        &mut self,
        value: Value<'r>,
        name: &'r str,
        path: &str,
        is_output: bool,
    ) -> Result<Option<NamedOperand<'r>>, Diagnostic> {
        let renamed = value.as_dag();
        let record = renamed.map_or(value, |dag| dag.operator()).as_def();
        if record.is_some_and(|record| record.name() == "variable_ops") {
            self.signature.is_variadic = true;
            return Ok(None);
        }
        let record = record.filter(|record| is_operand(*record, path.contains('.')));
        let record =
            record.ok_or_else(|| self.error(format!("`{value}` is neither an operand nor a register class")))?;
        let first = self.signature.slots.len();
        if first >= MAX_SLOTS || path.matches('.').count() > MAX_DEPTH {
            return Err(
                self.error(format!("there are more than {MAX_SLOTS} operands, or they nest over {MAX_DEPTH} deep"))
            );
        }
        let parts = match get_sub_operands(record) {
            Some(parts) if !parts.is_empty() => self.parts(record, parts, renamed, path, is_output)?,
            _ => {
                self.signature.slots.push(self.slot(record, path, is_output));
                Vec::new()
            }
        };
        Ok(Some(NamedOperand { name, record, is_output, slots: first..self.signature.slots.len(), parts }))
    }

    fn parts(
        &mut self,
        whole: Record<'r>,
        parts: Dag<'r>,
        renamed: Option<Dag<'r>>,
        path: &str,
        is_output: bool,
    ) -> Result<Vec<NamedOperand<'r>>, Diagnostic> {
        let mut operands = Vec::new();
        for (index, (value, name)) in parts.arguments().enumerate() {
            let name = renamed.and_then(|names| names.arguments().nth(index)?.1).or(name);
            let path = name.map_or_else(|| format!("{path}.{index}"), |name| format!("{path}.{name}"));
            let first = self.signature.slots.len();
            operands.extend(self.operand(value, name.unwrap_or_default(), &path, is_output)?);
            if parts.argument(index).1.is_some_and(|leaf| self.context.kinds.borrow_mut().may_be_absent(whole, leaf)) {
                self.signature.slots[first..].iter_mut().for_each(|slot| slot.kind = OperandKind::Any);
            }
        }
        Ok(operands)
    }

    fn slot(&self, record: Record<'r>, path: &str, is_output: bool) -> Slot<'r> {
        let class = self.context.registers.class(record);
        let value_type = record.get_def("Type").and_then(|value_type| self.context.types.get(value_type));
        let kinds = self.context.kinds.borrow_mut().of(record, self.context.registers);
        let kind = match (kinds & kind::REGISTER != 0, kinds & kind::NUMBER != 0) {
            _ if kinds & kind::ABSENT != 0 => OperandKind::Any,
            (true, true) => OperandKind::RegisterOrImmediate,
            (true, false) => OperandKind::Register,
            _ => slot_kind(record, class.is_some(), value_type),
        };
        Slot { name: path.into(), record, kind, class, value_type, is_output, is_early_clobber: false, tied: None }
    }

    fn constrain(&mut self, constraint: &str) -> Result<(), Diagnostic> {
        if let Some(name) = constraint.strip_prefix("@earlyclobber") {
            let slots = self.slots_named(name)?;
            self.signature.slots[slots].iter_mut().for_each(|slot| slot.is_early_clobber = true);
            return Ok(());
        }
        let (left, right) = constraint.split_once('=').filter(|(_, right)| !right.contains('=')).ok_or_else(|| {
            let error = self.constraint_error(format!("`{constraint}` is not a constraint"));
            error.help("write `$a = $b` or `@earlyclobber $d`")
        })?;
        for (left, right) in self.slots_named(left)?.zip(self.slots_named(right)?) {
            self.signature.slots[left].tied = Some(right);
            self.signature.slots[right].tied = Some(left);
        }
        Ok(())
    }

    fn slots_named(&self, written: &str) -> Result<Range<usize>, Diagnostic> {
        let name = written.trim().trim_start_matches('$');
        self.signature.find(name).map(|operand| operand.slots.clone()).ok_or_else(|| {
            let error = self.constraint_error(format!("`{}` has no operand `${name}`", self.instruction.name()));
            error.suggest(name, self.signature.operands.iter().map(|operand| operand.name))
        })
    }

    fn error(&self, message: String) -> Diagnostic {
        self.instruction.error(format!("in `{}`, {message}", self.instruction.name()))
    }

    fn constraint_error(&self, message: String) -> Diagnostic {
        self.instruction
            .error(message)
            .label(self.instruction.field_span("Constraints"), "the constraints are set here")
    }
}

/// An operand's `MIOperandInfo`, unless that lists only the operand itself.
pub(crate) fn get_sub_operands(operand: Record<'_>) -> Option<Dag<'_>> {
    operand.get_dag("MIOperandInfo").filter(|parts| parts.len() != 1 || parts.argument(0).0 != Value::Def(operand))
}

fn is_operand(record: Record<'_>, is_sub_operand: bool) -> bool {
    const CLASSES: [&str; 7] = [
        "Operand",
        "RegisterClass",
        "RegisterOperand",
        "RegClassByHwMode",
        "PointerLikeRegClass",
        "unknown_class",
        "ValueType",
    ];
    // LLVM accepts any def in `MIOperandInfo`, such as the `imm` node, but no other kind of `DAGOperand` outside it.
    CLASSES.iter().any(|&class| record.is_a(class))
        || if is_imported(record.records()) { is_sub_operand } else { record.is_a("DAGOperand") }
}

fn slot_kind(record: Record<'_>, has_class: bool, value_type: Option<ValueType>) -> OperandKind {
    let operand_type = record.get_string("OperandType").unwrap_or_default();
    match value_type {
        _ if has_class && (operand_type.contains("IMM") || operand_type.contains("INLINE")) => {
            OperandKind::RegisterOrImmediate
        }
        _ if has_class || record.is_a("PointerLikeRegClass") => OperandKind::Register,
        _ if operand_type.starts_with("OPERAND_GENERIC") => OperandKind::Any,
        Some(value_type) if value_type.bits() == 0 || operand_type == "OPERAND_PCREL" => OperandKind::Address,
        Some(_) => OperandKind::Immediate,
        None => OperandKind::Any,
    }
}
