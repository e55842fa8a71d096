//! The tables of names and of registers: hash tables for the parser, and each class's members by number and by bits.

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::rows::{
    ClassRow, MachineCodeRoot, NameRow, RegisterCodeRow, Step, byte_set, extend_key, key_position,
};
use tdl_runtime::table::{List, Row};
use tdl_runtime::{Register, RegisterClass};

use super::Compiler;
use super::text::packed;

impl Compiler<'_, '_> {
    /// A hash table that gives each name its values, in their order here.
    pub(super) fn name_table<'n, T: Row>(&mut self, entries: impl Iterator<Item = (&'n str, T)>) -> List<NameRow> {
        let (mut groups, mut positions) = (Vec::<(&str, Vec<T>)>::new(), FxHashMap::default());
        for (name, value) in entries {
            let position = *positions.entry(name).or_insert(groups.len());
            if position == groups.len() {
                groups.push((name, Vec::new()));
            }
            groups[position].1.push(value);
        }
        let mut rows = vec![NameRow::default(); (2 * groups.len() + 1).next_power_of_two()];
        for (name, values) in groups {
            let (key, list) = (name.bytes().fold(0, extend_key), self.table.list(&values));
            let mask = rows.len() - 1;
            let free =
                (key_position(key)..).map(|position| position & mask).find(|&position| rows[position].count == 0);
            rows[free.unwrap_or(0)] =
                NameRow { key, name: self.table.text(name), start: list.start, count: list.length };
        }
        self.table.list(&rows)
    }

    /// A class, as the `wide` of a step names it.
    pub(super) fn membership(&mut self, class: RegisterClass) -> u64 {
        *self.memberships.entry(class).or_insert_with(|| {
            let members = &self.model.registers.classes[class.0 as usize].members;
            let mut words = vec![0u32; self.model.registers.all.len().div_ceil(32)];
            members.iter().for_each(|member| words[member.index() / 32] |= 1 << (member.index() % 32));
            let row = ClassRow { class: Some(class), example: members.first().copied().unwrap_or_default() };
            Step::pair(self.table.list(&words).start, self.table.row(row).start)
        })
    }

    /// The list, as the `wide` of a step, in which each member of a class stands at these bits of its encoding.
    pub(super) fn registers_by_bits(&mut self, class: RegisterClass, bits: u64) -> u64 {
        self.check_register_encodings(class);
        *self.register_lists.entry((class, bits)).or_insert_with(|| {
            let registers = &self.model.registers;
            let mut rows = Vec::<Option<Register>>::new();
            let mut members = registers.classes[class.0 as usize].members.clone();
            // Of two with the same bits, the one that has no others wins.
            members.sort_by_key(|member| u64::from(registers.all[member.index()].encoding) & !bits != 0);
            for member in members {
                let position = (u64::from(registers.all[member.index()].encoding) & bits) as usize;
                if position < 1 << 16 {
                    rows.resize(rows.len().max(position + 1), None);
                    rows[position].get_or_insert(member);
                }
            }
            let list = self.table.list(&rows);
            Step::pair(list.start, list.length)
        })
    }

    pub(super) fn write_registers(&mut self, root: &mut MachineCodeRoot) {
        let all = &self.model.registers.all;
        root.registers = self.table.list_of(all, |_, register| {
            let name =
                if register.assembly_name.is_empty() { &register.name } else { register.assembly_name }.as_bytes();
            let mut words = name.chunks(8).map(packed);
            let (name_low, name_high) = (words.next().unwrap_or(0), words.next().unwrap_or(0));
            RegisterCodeRow { encoding: register.encoding, name_length: name.len() as u32, name_low, name_high }
        });
        let names = all.iter().enumerate().flat_map(|(index, register)| {
            let names =
                [&register.assembly_name].into_iter().chain(&register.other_names).filter(|name| !name.is_empty());
            names.map(move |&name| (name, Register::physical(index as u32)))
        });
        let inner = names.clone().flat_map(|(name, _)| name.bytes().skip(1));
        let signs =
            inner.filter(|byte| byte.is_ascii_punctuation() && *byte != b'_').fold(0u128, |set, byte| set | 1 << byte);
        (root.register_signs_low, root.register_signs_high) = (signs as u64, (signs >> 64) as u64);
        root.register_starts = names.clone().fold(0, |set, (name, _)| set | byte_set(name.as_bytes()[0]));
        root.register_names = self.name_table(names);
    }
}
