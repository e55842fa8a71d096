//! What `tdl diff` compares of one description, spelt so that things which mean the same read the same in both.
//!
//! Nearly all records are unchanged, so each gets a digest, and only those whose digests differ are spelt out.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use tdl::Description;
use tdl::records::{Class, Field, Key, Record, Records, Value};
use tdl::selection::{Role, Rule};

use crate::inspect::layout::layouts;
use crate::inspect::{table_classes, value_text};

/// The classes whose defs mean something even when nothing names them.
const STATEMENTS: &str = "Target Processor SubtargetFeature ExclusiveFeatures Register RegisterTuples RegisterClass RegisterBank \
    Instruction InstAlias MnemonicAlias TokenAlias CompressPat ElfFlag Hazard WaveSize Means GenericEnum GenericTable";

/// The lines that describe each thing, by its name.
pub type Lines = FxHashMap<String, Vec<String>>;

/// Records with their digests, by name.
pub type Digests = FxHashMap<String, (Record<'static>, u64)>;

pub struct Snapshot {
    pub definitions: Digests,
    pub encodings: Lines,
    pub instructions: Digests,
    pub patterns: Lines,
    pub speller: Speller,
}

impl Snapshot {
    pub fn of(description: &'static Description<'static>) -> Self {
        let (definitions, encodings, instructions, patterns) = Default::default();
        let mut snapshot = Self { definitions, encodings, instructions, patterns, speller: Speller::new(description) };
        let records = description.model.records;
        let [pattern, rule] = ["Pattern", "Rule"].map(|name| records.class(name));
        let statements: Vec<_> = STATEMENTS.split(' ').filter_map(|name| records.class(name)).collect();
        let is_statement =
            |record: Record<'static>| !record.is_anonymous() || statements.iter().any(|class| record.is_a(*class));
        for record in records.defs().filter(|record| !record.is_a(pattern) && !record.is_a(rule)) {
            if snapshot.speller.is_row(record)
                || is_statement(record) && snapshot.speller.nearest_class(record).is_some()
            {
                snapshot.add_record(record);
            }
        }
        if let Some(selection) = &description.selection {
            for rule in &selection.rules {
                let line = snapshot.speller.conditions(rule, description);
                snapshot.patterns.entry(selection.text(&description.model, rule)).or_default().push(line);
            }
        }
        snapshot
    }

    fn add_record(&mut self, record: Record<'static>) {
        let (name, digest) = (self.speller.name(record), self.speller.digest(record));
        let encodings: Vec<_> =
            layouts(record).iter().map(|layout| format!("[{}] {}", layout.when.join(", "), layout.summary())).collect();
        if !encodings.is_empty() {
            self.encodings.insert(name.clone(), encodings);
        }
        let section = if record.is_a("Instruction") { &mut self.instructions } else { &mut self.definitions };
        section.insert(name, (record, digest));
    }
}

/// Names, digests and spells the records of one description.
pub struct Speller {
    prelude_classes: FxHashSet<&'static str>,
    table_classes: Vec<Class<'static>>,
    anonymous: FxHashMap<Record<'static>, String>,
    /// The last value of each field, and its digest. Neighbouring records agree on nearly every field.
    latest: FxHashMap<Key, (Value<'static>, u64)>,
}

impl Speller {
    fn new(description: &'static Description<'static>) -> Self {
        let records: &Records = description.model.records;
        let is_prelude = |class: &Class<'_>| {
            if description.model.is_imported() {
                records
                    .sources()
                    .locate(class.span())
                    .path
                    .ancestors()
                    .nth(2)
                    .is_some_and(|folder| folder.ends_with("llvm"))
            } else {
                records.sources().is_embedded(class.span())
            }
        };
        Self {
            prelude_classes: records.classes().filter(is_prelude).map(Class::name).collect(),
            table_classes: table_classes(records).filter_map(|name| records.class(name)).collect(),
            anonymous: FxHashMap::default(),
            latest: FxHashMap::default(),
        }
    }

    fn prelude_classes(&self, record: Record<'static>) -> impl DoubleEndedIterator<Item = Class<'static>> {
        record.classes().filter(|class| self.prelude_classes.contains(class.name()))
    }

    fn nearest_class(&self, record: Record<'static>) -> Option<Class<'static>> {
        self.prelude_classes(record).next_back()
    }

    fn is_row(&self, record: Record<'static>) -> bool {
        self.table_classes.iter().any(|class| record.is_a(*class))
    }

    /// An anonymous record goes by its nearest class of the prelude and a digest of its fields.
    fn name(&mut self, record: Record<'static>) -> String {
        if !record.is_anonymous() {
            return record.name().to_owned();
        }
        if !self.anonymous.contains_key(&record) {
            let class = self.nearest_class(record).map_or("record", Class::name);
            // The record's fields may lead back to it.
            self.anonymous.insert(record, class.to_owned());
            let mut digest = DefaultHasher::new();
            self.fields(record, self.is_row(record).then_some(record)).hash(&mut digest);
            self.anonymous.insert(record, format!("{class}#{:08x}", digest.finish() as u32));
        }
        self.anonymous[&record].clone()
    }

    /// A number that changes with any field, helpers included, but not with their order.
    fn digest(&mut self, record: Record<'static>) -> u64 {
        let mut field_digest = |field: Field<'static>| match (self.latest.get(&field.key()), field.value()) {
            (Some(&(latest, digest)), value) if latest == value => digest,
            (_, value) => {
                let mut hasher = DefaultHasher::new();
                field.name().hash(&mut hasher);
                self.hash_value(value, &mut hasher);
                self.latest.insert(field.key(), (value, hasher.finish()));
                hasher.finish()
            }
        };
        record.fields().fold(0, |sum: u64, field| sum.wrapping_add(field_digest(field)))
    }

    fn hash_value(&mut self, value: Value<'static>, hasher: &mut DefaultHasher) {
        std::mem::discriminant(&value).hash(hasher);
        match value {
            Value::Def(record) if record.is_anonymous() => self.name(record).hash(hasher),
            Value::Def(record) => record.name().hash(hasher),
            Value::Bits(bits) => bits.iter().for_each(|bit| bit.hash(hasher)),
            Value::List(list) => {
                list.len().hash(hasher);
                list.iter().for_each(|entry| self.hash_value(entry, hasher));
            }
            Value::Dag(dag) => {
                dag.len().hash(hasher);
                for (value, name) in [(dag.operator(), dag.name())].into_iter().chain(dag.arguments()) {
                    name.hash(hasher);
                    self.hash_value(value, hasher);
                }
            }
            Value::Unresolved(_) => value.to_string().hash(hasher),
            Value::Unset | Value::Bit(_) | Value::Int(_) | Value::String(_) | Value::Code(_) => value.hash(hasher),
        }
    }

    /// The fields that the prelude declares. An instruction or a table's row adds the data of its own that `peer` has too.
    pub fn fields(&mut self, record: Record<'static>, peer: Option<Record<'static>>) -> Vec<String> {
        let is_instruction = record.is_a("Instruction");
        let mut names: Vec<_> = self.prelude_classes(record).flat_map(Class::fields).map(|(name, _)| name).collect();
        if let Some(peer) = peer.filter(|_| is_instruction || self.is_row(record)) {
            let is_shared_data = |field: &Field<'_>| {
                peer.get(field.name()).is_some_and(|other| is_data(other) || is_data(field.value()))
            };
            names.extend(record.fields().filter(is_shared_data).map(Field::name));
        }
        names.push("Inst");
        // A pattern is compared once it has been read, and an instruction's own `Inst` as an encoding.
        names.retain(|name| !(is_instruction && matches!(*name, "Pattern" | "Inst")));
        names.sort_unstable();
        names.dedup();
        let line =
            |name: &str| Some(format!("{name} = {}", value_text(record.get(name)?, &mut |inner| self.name(inner))));
        names.into_iter().filter_map(line).collect()
    }

    /// What decides a rule's fate, beside its text.
    fn conditions(&mut self, rule: &Rule<'static>, description: &Description<'static>) -> String {
        let all = &description.model.features.predicates;
        let mut predicates: Vec<_> =
            rule.predicates.iter().map(|predicate| self.name(all[predicate.0 as usize].record)).collect();
        predicates.sort();
        let mut line = format!("complexity {}, predicates [{}]", rule.complexity, predicates.join(", "));
        if let Role::Case(owner) | Role::Rewrite(owner) = rule.role {
            line += &format!(", in {}", self.name(owner));
            line.extend(
                rule.record.get_bit("OnlyIfSelectable").is_some_and(|is_set| is_set).then_some(", only if selectable"),
            );
        }
        line
    }
}

/// Whether generated Rust can hand out a field with this value.
fn is_data(value: Value<'_>) -> bool {
    value.as_int().is_some() || value.as_str().is_some() || value.as_def().is_some_and(|record| !record.is_anonymous())
}
