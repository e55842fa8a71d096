//! The lint between texts: two instructions, or an alias and another text, that the parser cannot tell apart.
//!
//! Texts clash if they have the same mnemonic, operands, rank and conditions, and some processor could have both.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::form::{Piece, pieces};
use super::overlap_lints::{MAX_NEIGHBOURS, Together};
use super::spelling::Parsed;
use crate::lint::{Lint, Report};
use crate::model::Model;
use crate::records::Record;

pub(super) fn check<'r>(model: &Model<'r>, parsed: &[Parsed<'r>], report: &mut Report) {
    let mut checker = Checker { model, report, together: Together::default() };
    checker.instructions(parsed);
    if !model.is_imported() {
        checker.aliases(parsed);
    }
}

struct Checker<'c, 'r> {
    model: &'c Model<'r>,
    report: &'c mut Report,
    together: Together,
}

/// A piece of a text, without what the parser ignores.
#[derive(PartialEq, Eq, Hash)]
enum Outline<'r> {
    Literal(String),
    Operand(Record<'r>),
    Rest,
}

impl<'r> Checker<'_, 'r> {
    fn instruction(&self, text: &Parsed<'r>) -> Record<'r> {
        self.model.instructions.all[text.row.opcode.index()].record
    }

    /// Each text with an earlier one that has its key, stands for something else, and can be there at the same time.
    fn clashes<'p, K: Hash + Eq>(
        &mut self,
        texts: Vec<(K, &'p Parsed<'r>)>,
        differ: impl Fn(&Parsed<'r>, &Parsed<'r>) -> bool,
    ) -> Vec<[&'p Parsed<'r>; 2]> {
        let mut groups = FxHashMap::<K, Vec<_>>::with_capacity_and_hasher(texts.len(), Default::default());
        let clash = |(key, text): (K, &'p Parsed<'r>)| {
            let group = groups.entry(key).or_default();
            let rival = group.iter().copied().take(MAX_NEIGHBOURS).find(|&other| {
                let lists = [other, text].map(|it: &Parsed<'r>| (it.row.predicates, &it.predicates[..]));
                differ(other, text) && self.together.can_hold(self.model, lists)
            });
            group.push(text);
            Some([rival?, text])
        };
        texts.into_iter().filter_map(clash).collect()
    }

    /// Instructions' own texts have the same operands if they have the same routine.
    fn instructions(&mut self, parsed: &[Parsed<'r>]) {
        let [written, conditions @ ..] =
            ["AsmString", "Rules", "AsmVariantName", "AsmMatchConverter"].map(|field| self.model.records.key(field));
        let keyed = parsed.iter().filter(|text| text.is_own).map(|text| {
            // Rules may send operands to another instruction, and so may LLVM's C++.
            let conditions = conditions.map(|field| self.instruction(text).get(field));
            // A text with alternatives may offer one that is its own.
            let choices = text.record.get_string(written).filter(|written| written.contains('|'));
            ((&text.mnemonic, text.row.routine, text.rank, conditions, choices), text)
        });
        for [first, second] in self.clashes(keyed.collect(), |one, other| one.row.opcode != other.row.opcode) {
            let help = "change a text, or settle it with `Priority` or `isCodeGenOnly`";
            self.report([first, second].map(|text| self.instruction(text)), second, help);
        }
    }

    fn aliases(&mut self, parsed: &[Parsed<'r>]) {
        let class = self.model.records.class("InstAlias");
        let is_alias = |text: &Parsed<'r>| text.record.is_a(class);
        let mnemonics: FxHashSet<_> = parsed.iter().filter(|text| is_alias(text)).map(|text| &text.mnemonic).collect();
        let has_rules = |record: Record<'r>| record.get_list("Rules").is_some_and(|rules| !rules.is_empty());
        let keyed = parsed
            .iter()
            .filter(|text| mnemonics.contains(&text.mnemonic) && (text.is_own || is_alias(text)))
            .filter(|text| !has_rules(text.record) && !has_rules(self.instruction(text)))
            .filter_map(|text| Some(((&text.mnemonic, outline(text)?, text.rank), text)));
        let differ = |one: &Parsed<'r>, other: &Parsed<'r>| {
            is_alias(other)
                && one.record != other.record
                && (one.row.opcode != other.row.opcode || (is_alias(one) && one.row.routine != other.row.routine))
        };
        for [first, second] in self.clashes(keyed.collect(), differ) {
            self.report(
                [first.record, second.record],
                second,
                "change a text, or give the alias `Rules` or `Predicates`",
            );
        }
    }

    fn report(&mut self, [first, second]: [Record<'r>; 2], text: &Parsed<'r>, help: &str) {
        let name = |record: Record<'r>| {
            if record.is_anonymous() && record.is_a("InstAlias") { "an alias".into() } else { format!("`{record}`") }
        };
        let error = second
            .error(format!("{} and {} print alike, so the parser cannot tell them apart", name(second), name(first)))
            .label(first.span(), format!("{} is defined here", name(first)))
            .note(format!("both are written {:?}", text.record.get_string("AsmString").unwrap_or_default()));
        self.report.lint(Lint::AMBIGUOUS_TEXT, second, error.help(help));
    }
}

fn outline<'r>(text: &Parsed<'r>) -> Option<Vec<Outline<'r>>> {
    let outlined = pieces(&text.operands, &text.scope, text.record).ok()?.into_iter().map(|piece| match piece {
        Piece::Literal(literal) => Outline::Literal(literal.split_whitespace().collect()),
        Piece::Operand(part, _) => Outline::Operand(part.shape.record),
        Piece::Rest => Outline::Rest,
    });
    Some(outlined.collect())
}
