//! Writes what holds for the whole assembly language: the table of mnemonics, comment signs, and ELF's numbers.

use rustc_hash::FxHashMap;
use tdl_runtime::machine_code::rows::{ElfFlagRow, MachineCodeRoot, SyntaxRow};
use tdl_runtime::table::List;

use super::Compiler;
use super::spelling::Parsed;
use crate::diagnostic::Diagnostic;
use crate::lint::Lint;
use crate::records::Record;

impl Compiler<'_, '_> {
    pub(super) fn write_mnemonics(&mut self, root: &mut MachineCodeRoot) {
        self.add_mnemonic_aliases();
        let mut parsed = std::mem::take(&mut self.parsed);
        parsed.sort_by_key(|text| text.rank);
        let entries = |is_stem| {
            parsed.iter().filter(move |text| text.is_stem == is_stem).map(|text| (text.mnemonic.as_str(), text.row))
        };
        (root.mnemonics, root.stems) = (self.name_table(entries(false)), self.name_table(entries(true)));
        root.stem_lengths = entries(true).fold(0, |lengths, (stem, _)| lengths | 1 << stem.len());
        self.parsed = parsed;
    }

    fn add_mnemonic_aliases(&mut self) {
        let mut aliases = FxHashMap::<&str, Vec<_>>::default();
        for record in self.model.records.derived_from("MnemonicAlias") {
            if let (Some(from), Some(to)) = (record.get_string("FromMnemonic"), record.get_string("ToMnemonic")) {
                aliases.entry(to).or_default().push((from, record));
            }
        }
        let mut copies = Vec::new();
        for text in &self.parsed {
            for &(from, record) in aliases.get(text.mnemonic.as_str()).into_iter().flatten() {
                let predicates = [&self.model.features.predicates_of(record)[..], &text.predicates].concat();
                let mut copy = Parsed { mnemonic: from.into(), is_own: false, record, predicates, ..text.clone() };
                (copy.row.predicates, copy.is_stem) =
                    (self.table.list(&copy.predicates), text.is_stem && from.len() < 64);
                copies.push(copy);
            }
        }
        self.parsed.extend(copies);
    }

    pub(super) fn syntax(&mut self) -> SyntaxRow {
        let target = self.model.target;
        let written = |field, default: &[&'static str]| target.get_strings(field).unwrap_or_else(|| default.to_vec());
        let mut comment_signs = written("CommentSigns", &["//"]);
        // The prelude's default gives way where instructions are written with a `#`.
        if self.has_number_signs && comment_signs == ["#", "//"] {
            comment_signs.remove(0);
        }
        let [comment_signs, hexadecimal_prefixes, binary_prefixes] =
            [comment_signs, written("HexadecimalPrefixes", &["0x"]), written("BinaryPrefixes", &["0b"])].map(|texts| {
                self.table.list_of(texts.into_iter().filter(|text| !text.is_empty()), |table, text| table.text(text))
            });
        let mut flags = vec![ElfFlagRow { flags: self.setting(target, "ElfFlags", 32), ..ElfFlagRow::default() }];
        for record in self.model.records.derived_from("ElfFlag") {
            let predicates = self.table.list(&self.model.features.predicates_of(record));
            flags.push(ElfFlagRow { flags: self.setting(record, "Flags", 32), predicates });
        }
        SyntaxRow {
            comment_signs,
            hexadecimal_prefixes,
            binary_prefixes,
            has_register_ranges: self.setting(target, "HasRegisterRanges", 1) != 0,
            has_semicolons: self.has_semicolons,
            is_big_endian: self.is_big_endian,
            padding: self.settings("Padding", 8),
            data_relocations: self.settings("DataRelocations", 32),
            elf_machine: self.setting(target, "ElfMachine", 16),
            elf_flags: self.table.list(&flags),
            elf_os_abi: self.setting(target, "ElfOSABI", 8),
            is_elf64: self.setting(target, "IsElf64", 1) != 0,
        }
    }

    /// A field's number, which should fit so many bits; zero if the record lacks the field.
    fn setting(&mut self, record: Record<'_>, field: &str, bits: u32) -> u32 {
        self.narrowed(record, field, bits, record.get_int(field).unwrap_or(0))
    }

    /// The same for each number in one of the target's lists.
    fn settings(&mut self, field: &str, bits: u32) -> List<u32> {
        let target = self.model.target;
        let values: Vec<_> = target
            .get_ints(field)
            .into_iter()
            .flatten()
            .map(|value| self.narrowed(target, field, bits, value))
            .collect();
        self.table.list(&values)
    }

    fn narrowed(&mut self, record: Record<'_>, field: &str, bits: u32, value: i64) -> u32 {
        if !(-1 << (bits - 1)..1 << bits).contains(&value) {
            let message = format!("{value} in `{field}` does not fit {bits} bits");
            self.report.lint(Lint::WIDE_CONSTANT, record, Diagnostic::error(record.field_span(field), message));
        }
        value as u32
    }
}
