//! Parses the names of registers: the description's, the caller's, and ranges and lists of them.

use core::fmt::Write;

use smallvec::SmallVec;

use super::machine::Machine;
use super::parse::Parser;
use super::rows::{Class, byte_set, extend_key, kind};
use super::scanner::{INITIAL, NAME, SPACE, WORD, is};
use crate::Register;
use crate::table::List;

/// A name that is being put together.
#[derive(Default)]
struct Name(SmallVec<u8, 32>);

impl Write for Name {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.0.extend_from_slice_copy(text.as_bytes());
        Ok(())
    }
}

impl Parser<'_> {
    /// A register of a class; without one, any register.
    #[inline(always)]
    pub(super) fn register(&mut self, machine: &Machine<'_>, wanted: Option<Class>) -> Option<Register> {
        if machine.root.register_starts & byte_set(self.scanner.peek()) == 0 && !is(self.scanner.peek(), INITIAL) {
            return None;
        }
        if self.last_register.0 != self.scanner.at {
            let (found, end) = self.described_registers(machine);
            self.last_register = (self.scanner.at, found, end);
        }
        let (_, found, end) = self.last_register;
        if found.length == 0 {
            return self.virtual_register(machine, wanted);
        }
        let register = machine.table.list(found).find(|&it| wanted.is_none_or(|class| machine.is_member(class, it)))?;
        self.scanner.at = end;
        Some(register)
    }

    /// The description's registers with the name that comes next, and where it ends.
    #[inline(always)]
    fn described_registers(&mut self, machine: &Machine<'_>) -> (List<Register>, usize) {
        let start = self.scanner.at;
        let (end, key) = self.scanner.keyed(start + 1, NAME, self.scanner.peek().into());
        let name = |end| self.scanner.text.get(start..end).unwrap_or_default();
        let signs = u128::from(machine.root.register_signs_low) | u128::from(machine.root.register_signs_high) << 64;
        let is_sign = |byte: u8| byte < 128 && signs >> byte & 1 != 0;
        if is_sign(self.scanner.byte(end)) {
            let (mut longer, mut key) = (end, key);
            while let byte @ 1.. = self.scanner.byte(longer)
                && (is(byte, NAME) || is_sign(byte))
            {
                (longer, key) = (longer + 1, extend_key(key, byte));
                if matches!(byte, b']' | b')') {
                    break;
                }
            }
            let found = machine.look_up(machine.root.register_names, key, name(longer));
            if found.length != 0 {
                return (found, longer);
            }
        }
        let found = machine.look_up(machine.root.register_names, key, name(end));
        if found.length != 0 { (found, end) } else { self.respelled(machine, end) }
    }

    /// Registers whose name is written in another way.
    #[inline(never)]
    fn respelled(&mut self, machine: &Machine<'_>, end: usize) -> (List<Register>, usize) {
        let start = self.scanner.at;
        let is_range = self.scanner.peek() == b'[' || self.scanner.byte(self.scanner.end_of(end, SPACE)) == b'[';
        let found = if machine.root.syntax.has_register_ranges && is_range {
            if self.scanner.eat(b'[') { self.register_list(machine) } else { self.register_range(machine, end) }
        } else if self.any_case {
            let name = self.scanner.up_to(end);
            self.scanner.at = end;
            Some(machine.look_up_name(machine.root.register_names, name, true))
        } else {
            None
        };
        (found.unwrap_or_default(), core::mem::replace(&mut self.scanner.at, start))
    }

    /// `r[1 + 1 : 3]` or `r[2]`.
    fn register_range(&mut self, machine: &Machine<'_>, end: usize) -> Option<List<Register>> {
        let stem = self.scanner.name(end)?;
        self.scanner.at = end;
        self.scanner.eat(b'[');
        let first = self.expression(machine, kind::NUMBER, 0, 0)?.immediate()?;
        let last =
            if self.scanner.eat(b':') { self.expression(machine, kind::NUMBER, 0, 0)?.immediate()? } else { first };
        let mut name = Name::default();
        if first == last { write!(name, "{stem}{first}") } else { write!(name, "{stem}[{first}:{last}]") }.ok()?;
        self.scanner.eat(b']').then(|| machine.look_up_name(machine.root.register_names, &name.0, self.any_case))
    }

    /// `r2, r3]`: the register that consists of these.
    fn register_list(&mut self, machine: &Machine<'_>) -> Option<List<Register>> {
        const MAX_PART_COUNT: usize = 32;
        let mut parts = SmallVec::<Register, MAX_PART_COUNT>::new();
        while parts.is_empty() || self.scanner.eat(b',') {
            if self.scanner.next_token() == b'[' || parts.len() == MAX_PART_COUNT {
                return None;
            }
            let (found, end) = self.described_registers(machine);
            parts.push(machine.table.list(found).next()?);
            self.scanner.at = end;
        }
        let whole = if let [only] = parts[..] { only } else { machine.target.register_of_parts(&parts)? };
        let name = machine.target.register(whole)?.assembly_name();
        self.scanner.eat(b']').then(|| machine.look_up_name(machine.root.register_names, name.as_bytes(), false))
    }

    /// One of the caller's registers. Its class must lie within the operand's.
    #[inline(never)]
    fn virtual_register(&mut self, machine: &Machine<'_>, wanted: Option<Class>) -> Option<Register> {
        let end = self.scanner.end_of(self.scanner.at, WORD);
        let (register, class) = self.scope.register(self.scanner.name(end)?)?;
        let suits = |wanted: Class| {
            let mut members = machine.target.register_class(class).members();
            machine.table.get(wanted.row).class.is_none_or(|wanted| wanted == class)
                || (!members.is_empty() && members.all(|member| machine.is_member(wanted, member)))
        };
        wanted.is_none_or(suits).then(|| {
            self.scanner.at = end;
            register
        })
    }
}
