//! Prints MIR.

use std::collections::BTreeSet;

use tdl_runtime::{
    Extension, MemoryAccess, Opcode, Operand, Operation, Ordering, Register, SubRegisterIndex, Target, ValueType,
};

use super::{PSEUDOS, generic_name, name_in, predicate_name};
use crate::ir::{Cfg, FLAG_NAMES, Function, InstructionId, Kind, Module};
use crate::parse::{ORDERINGS, SCOPES};

/// The document that holds a module's LLVM IR; empty if there is none.
pub fn print_module(source: &str) -> String {
    let source = source.trim_start_matches('\u{feff}');
    if source.trim().is_empty() {
        return String::new();
    }
    let indent = if source.lines().all(|line| line.is_empty() || line.starts_with("  ")) { "" } else { "  " };
    let lines =
        source.trim_matches(['\r', '\n']).lines().map(|line| format!("{}\n", format!("{indent}{line}").trim_end()));
    format!("--- |\n{}...\n", lines.collect::<String>())
}

/// The document of one function.
pub fn print_function(module: &Module, function: &Function, target: &Target<'_>) -> String {
    let printer = Printer { module, function, target };
    let mut text = format!("---\nname:            {}\n", quoted(function.symbol_name(module, function.symbol)));
    if !function.slots.is_empty() {
        text += "stack:\n";
        text.extend(
            (0..)
                .zip(&function.slots)
                .map(|(id, slot)| format!("  - {{ id: {id}, size: {}, alignment: {} }}\n", slot.size, slot.alignment)),
        );
    }
    text += "body:             |\n";
    let used: BTreeSet<_> = function
        .instructions()
        .flat_map(|id| function.input_values(id))
        .filter(|&value| function.is_leaf(value))
        .collect();
    let (cfg, mut leaves) = (Cfg::new(function, target), used.into_iter().filter_map(|leaf| function[leaf].definition));
    for &block in &function.order {
        text += &format!("  bb.{}:\n", block.0);
        let successors: Vec<_> = cfg.successors(block).iter().map(|next| format!("%bb.{}", next.0)).collect();
        if !successors.is_empty() {
            text += &format!("    successors: {}\n\n", successors.join(", "));
        }
        text.extend(
            leaves
                .by_ref()
                .chain(function[block].iter().copied())
                .map(|id| format!("    {}\n", printer.instruction(id))),
        );
        text += "\n";
    }
    text + "...\n"
}

fn quoted(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte);
    if name.bytes().all(is_plain) && !name.starts_with(|first: char| first.is_ascii_digit()) {
        name.into()
    } else {
        string(name)
    }
}

fn string(text: &str) -> String {
    let escape = |byte: u8| {
        if matches!(byte, b' '..=b'~') && !b"\"\\".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("\\{byte:02X}")
        }
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

fn type_name(ty: ValueType) -> String {
    if ty.is_vector() { format!("<{} x {}>", ty.lanes(), ty.element()) } else { ty.to_string() }
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    target: &'a Target<'a>,
}

impl Printer<'_> {
    fn instruction(&self, id: InstructionId) -> String {
        let (function, instruction) = (self.function, &self.function[id]);
        let results: Vec<_> = function.operands(id)[..instruction.result_count.into()]
            .iter()
            .map(|&result| self.result(result))
            .collect();
        let mut text = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
        text.extend(
            FLAG_NAMES.iter().filter(|flag| instruction.flags.contains(flag.1)).map(|flag| format!("{} ", flag.0)),
        );
        let mut inputs: Vec<_> = function.inputs(id).iter().map(|&input| self.operand(input)).collect();
        let name = match instruction.kind {
            Kind::Generic(operation) => format!("G_{}", self.generic(id, operation, &mut inputs)),
            Kind::Target(opcode) => self.selected(id, opcode, &mut inputs),
            kind => name_in(PSEUDOS, kind).unwrap_or_default().into(),
        };
        if instruction.kind == Kind::InlineAssembly {
            let assembly = function.inline_assembly(id);
            inputs.splice(..0, [string(&assembly.text), string(&assembly.constraints)]);
        }
        text += format!("{name} {}", inputs.join(", ")).trim_end();
        if let Some(access) = function.access(id) {
            text += &format!(" :: ({})", self.access(id, access));
        }
        if matches!(instruction.kind, Kind::CopyMemory | Kind::MoveMemory | Kind::SetMemory) {
            text += &format!(", ({})", self.access(id, function.source_access(id)));
        }
        text
    }

    /// The name of a generic instruction, whose printed inputs it adjusts.
    fn generic(&self, id: InstructionId, operation: Operation, inputs: &mut Vec<String>) -> String {
        let function = self.function;
        let extension = function.access(id).map_or(Extension::None, |access| access.extension);
        match operation {
            Operation::CONSTANT | Operation::FLOAT_CONSTANT => {
                let value = function.result(id);
                let (ty, bits) = (function[value].ty, function.constant_bits(value).unwrap_or_default());
                *inputs = vec![match ty.is_float() {
                    true => {
                        format!("{} 0x{:016X}", crate::ir::Type::Value(ty), crate::float::to_double(bits, ty).to_bits())
                    }
                    false => format!("{ty} {}", tdl_runtime::integer::signed(bits, ty.bits())),
                }];
            }
            Operation::FRAME_INDEX => inputs[0].insert_str(0, "%stack."),
            Operation::SETCC => {
                let is_float = function[function.input(id, 0)].ty.is_float();
                inputs[2] = format!(
                    "{}pred({})",
                    if is_float { "float" } else { "int" },
                    predicate_name(function.condition(id))
                );
                inputs.rotate_right(1);
                return if is_float { "FCMP" } else { "ICMP" }.into();
            }
            _ if operation.generic_name().is_none() => {
                inputs.insert(0, format!("intrinsic(@{})", quoted(self.target.operation_name(operation))));
                return "INTRINSIC".into();
            }
            _ if extension == Extension::Sign => return "SEXTLOAD".into(),
            _ if extension == Extension::Zero => return "ZEXTLOAD".into(),
            _ => {}
        }
        generic_name(operation)
    }

    /// The name of a target's instruction, whose printed inputs it completes.
    fn selected(&self, id: InstructionId, opcode: Opcode, inputs: &mut Vec<String>) -> String {
        if matches!(opcode, Opcode::REG_SEQUENCE | Opcode::EXTRACT_SUBREG | Opcode::INSERT_SUBREG) {
            for (text, input) in inputs.iter_mut().zip(self.function.inputs(id)) {
                if let Some(index) = input
                    .immediate()
                    .filter(|index| (0..self.target.sub_register_indices().len() as i64).contains(index))
                {
                    *text = format!("%subreg.{}", self.target.sub_register_name(SubRegisterIndex(index as u32)));
                }
            }
        }
        let info = self.target.info(opcode);
        inputs.extend(info.implicit_defs().map(|register| format!("implicit-def {}", self.register(register))));
        inputs.extend(info.implicit_uses().map(|register| format!("implicit {}", self.register(register))));
        info.name().into()
    }

    fn register(&self, register: Register) -> String {
        self.target
            .register(register)
            .map_or_else(|| format!("%{}", register.index()), |info| format!("${}", info.name().to_lowercase()))
    }

    fn result(&self, operand: Operand) -> String {
        let Some(value) = operand.register().filter(|register| register.is_virtual()) else {
            return self.operand(operand);
        };
        let data = &self.function[value];
        let class = data.class.map(|class| self.target.register_class(class).name().to_lowercase());
        format!(
            "%{}:{}({})",
            value.index(),
            class.as_deref().unwrap_or(if data.is_divergent { "vgpr" } else { "_" }),
            type_name(data.ty)
        )
    }

    fn operand(&self, operand: Operand) -> String {
        match operand {
            Operand::Absent => "$noreg".into(),
            Operand::Register(register) => self.register(register),
            Operand::Immediate(number) => number.to_string(),
            Operand::Label(block) => format!("%bb.{}", block.0),
            Operand::Symbol(symbol, offset) => {
                let sigil = if self.module.global(symbol).is_some() { '@' } else { '&' };
                let offset = if offset == 0 { String::new() } else { format!(" + {offset}") };
                format!("{sigil}{}{offset}", quoted(self.function.symbol_name(self.module, symbol)))
            }
        }
    }

    fn access(&self, id: InstructionId, access: &MemoryAccess) -> String {
        let (reads, writes) = match self.function[id].kind {
            Kind::Generic(Operation::LOAD | Operation::ATOMIC_LOAD) => (true, false),
            Kind::Generic(Operation::STORE | Operation::ATOMIC_STORE) => (false, true),
            Kind::Target(opcode) => [tdl_runtime::Properties::MAY_LOAD, tdl_runtime::Properties::MAY_STORE]
                .map(|flag| self.target.info(opcode).is(flag))
                .into(),
            _ => (true, true),
        };
        let words = [
            (access.is_volatile, "volatile "),
            (access.is_invariant, "invariant "),
            (reads, "load "),
            (writes, "store "),
        ];
        let mut text: String = words.iter().filter(|word| word.0).map(|word| word.1).collect();
        if access.ordering != Ordering::NotAtomic {
            text.extend(name_in(SCOPES, access.scope).map(|scope| format!("syncscope(\"{scope}\") ")));
            text.extend(name_in(ORDERINGS, access.ordering).map(|ordering| format!("{ordering} ")));
        }
        format!(
            "{text}({}), align {}, addrspace {}",
            type_name(access.memory_type),
            access.alignment.max(1),
            access.address_space
        )
    }
}
