//! Turns the DAGs of meanings into terms.
//!
//! A name on a DAG, `(add $a, $b):$sum`, becomes a declaration before the statement that holds it.
//! Routines and fragments are written once and called.

use rustc_hash::{FxHashMap, FxHashSet};
use tdl_runtime::meaning::rows::{Primitive, RoutineRow, Term};
use tdl_runtime::table::{List, Ref, Row, Text};
use tdl_runtime::{Condition, Extension};

use crate::diagnostic::Diagnostic;
use crate::model::{Model, defs_in};
use crate::records::{Dag, Record, RecordId, Value};
use crate::table::TableBuilder;

type Result<T> = std::result::Result<T, Diagnostic>;

pub(super) struct Writer<'a, 'r> {
    pub table: TableBuilder,
    model: &'a Model<'r>,
    /// The record whose meaning is being read, for errors.
    owner: Record<'r>,
    /// The declarations that the statement being read needs.
    declarations: Vec<Term>,
    /// Only DAGs that declare nothing.
    terms: FxHashMap<Dag<'r>, Term>,
    /// `None` while its body is being read.
    routines: FxHashMap<RecordId, Option<Ref<RoutineRow>>>,
    /// The position of each counter, queue and kind among its like.
    numbers: FxHashMap<RecordId, u32>,
    names: FxHashMap<Text, &'r str>,
    reported: FxHashSet<String>,
}

impl<'a, 'r> Writer<'a, 'r> {
    pub fn new(model: &'a Model<'r>) -> Self {
        let numbered = ["Counter", "Queue", "InstructionKind"].map(|class| model.records.derived_from(class));
        let numbers = numbered.into_iter().flat_map(|records| records.map(Record::id).zip(0..)).collect();
        let (table, declarations, terms, routines, names, reported) = Default::default();
        Self { table, model, owner: model.target, declarations, terms, routines, numbers, names, reported }
    }

    /// Whether no error with this message has been seen.
    pub fn is_new(&mut self, error: &Diagnostic) -> bool {
        self.reported.insert(error.message.clone())
    }

    /// The number of a counter, queue or kind, as the one-word row of its type.
    pub fn number<T: Row>(&self, record: Record<'_>) -> T {
        T::read(&[self.numbers.get(&record.id()).copied().unwrap_or_default().to_le_bytes()])
    }

    /// The numbers of the records in a list field.
    pub fn numbered<T: Row>(&mut self, record: Record<'r>, field: &str) -> List<T> {
        let rows: Vec<T> = defs_in(record, field).map(|listed| self.number(listed)).collect();
        self.table.list(&rows)
    }

    /// The statements of a meaning that `owner` gives.
    pub fn body(&mut self, statements: impl Iterator<Item = Value<'r>>, owner: Record<'r>) -> Result<List<Term>> {
        let outer = std::mem::replace(&mut self.owner, owner);
        let terms = self.statements(statements.map(|statement| (statement, None)));
        self.owner = outer;
        Ok(self.table.list(&terms?))
    }

    /// One DAG, together with its declarations.
    pub fn closed_term(&mut self, value: Value<'r>, owner: Record<'r>) -> Result<Ref<Term>> {
        let body = self.body([value].into_iter(), owner)?;
        Ok(if body.length == 1 {
            Ref::new(body.start)
        } else {
            self.table.row(Term::Primitive(Primitive::Steps, body))
        })
    }

    pub fn routine_row(&mut self, name: &str, parameters: Dag<'r>, body: List<Term>) -> Ref<RoutineRow> {
        let parameters =
            self.table.list_of(parameters.arguments(), |table, (_, name)| table.text(name.unwrap_or_default()));
        let name = self.table.text(name);
        self.table.row(RoutineRow { name, parameters, body })
    }

    /// The names that a body uses and does not declare, leaving aside the routines that it calls.
    pub fn free_names(&self, body: List<Term>) -> Vec<&'r str> {
        let table = self.table.as_table();
        let (mut used, mut declared, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
        let mut stack: Vec<Term> = table.list(body).collect();
        while let Some(term) = stack.pop() {
            match term {
                Term::Name(name) => used.push(name),
                Term::Cast(_, inner) | Term::Access(_, _, inner) => stack.push(table.get(inner)),
                Term::Declare(name, inner) => {
                    declared.push(name);
                    stack.push(table.get(inner));
                }
                Term::Operation(_, arguments) | Term::Call(_, arguments) | Term::Primitive(_, arguments) => {
                    if let (Term::Primitive(Primitive::Bind, _), Some(Term::Name(name))) =
                        (term, table.list(arguments).next())
                    {
                        declared.push(name);
                    }
                    if seen.insert(arguments) {
                        stack.extend(table.list(arguments));
                    }
                }
                _ => {}
            }
        }
        used.iter().filter(|name| !declared.contains(name)).map(|name| self.names[name]).collect()
    }

    fn statements(&mut self, mut statements: impl Iterator<Item = (Value<'r>, Option<&'r str>)>) -> Result<Vec<Term>> {
        let outer = std::mem::take(&mut self.declarations);
        let result = statements.try_for_each(|(statement, name)| {
            let term = self.argument(statement, name)?;
            self.declarations.push(term);
            Ok(())
        });
        let terms = std::mem::replace(&mut self.declarations, outer);
        result.map(|()| terms)
    }

    fn error(&self, message: String) -> Diagnostic {
        self.owner.error(message)
    }

    fn name(&mut self, name: &'r str) -> Text {
        let text = self.table.text(name);
        self.names.insert(text, name);
        text
    }

    fn argument(&mut self, value: Value<'r>, name: Option<&'r str>) -> Result<Term> {
        let Some(name) = name.map(|name| self.name(name)) else { return self.unnamed(value) };
        match value {
            Value::Unset => Ok(Term::Name(name)),
            Value::Def(record) => match self.model.types.get(record).filter(|found| found.bits() > 0) {
                Some(value_type) => Ok(Term::Cast(value_type.without_pointers(), self.table.row(Term::Name(name)))),
                None if record
                    .get_def("OperandTransform")
                    .is_some_and(|transform| transform.name() != "NOOP_SDNodeXForm") =>
                {
                    Err(self.error(format!("`{}` transforms its constant, which a meaning cannot undo", record.name())))
                }
                None => Ok(Term::Name(name)),
            },
            _ => {
                let term = self.unnamed(value)?;
                self.declarations.push(Term::Declare(name, self.table.row(term)));
                Ok(Term::Name(name))
            }
        }
    }

    fn unnamed(&mut self, value: Value<'r>) -> Result<Term> {
        match value {
            Value::String(text) | Value::Code(text) => Ok(Term::String(self.table.text(text))),
            Value::Def(record) => self.leaf(record),
            Value::Dag(dag) => {
                if let Some(&known) = self.terms.get(&dag) {
                    return Ok(known);
                }
                let declared = self.declarations.len();
                let term = self.dag(dag)?;
                if self.declarations.len() == declared {
                    self.terms.insert(dag, term);
                }
                Ok(term)
            }
            _ => value
                .as_int()
                .map(Term::Integer)
                .ok_or_else(|| self.error(format!("`{value}` cannot stand in a meaning"))),
        }
    }

    fn leaf(&mut self, record: Record<'r>) -> Result<Term> {
        let model = self.model;
        let condition = Condition::named(record.name()).filter(|_| record.is_a("CondCode"));
        let number = condition.map(|condition| condition as u32).or_else(|| self.numbers.get(&record.id()).copied());
        let number = number.or_else(|| model.types.get(record).map(|value_type| value_type.element_bits()));
        let term = number.map(|number| Term::Integer(number.into()));
        let term = term.or_else(|| model.registers.register(record).map(Term::Register));
        match term.or_else(|| model.features.predicate(record).map(Term::Predicate)) {
            Some(term) => Ok(term),
            None => self.application(record, Vec::new()),
        }
    }

    fn dag(&mut self, dag: Dag<'r>) -> Result<Term> {
        let Some(operator) = dag.operator().as_def() else {
            return Err(self.error(format!("`{}` is not an operation", dag.operator())));
        };
        // The first argument of these is no statement, so what it declares holds outside them too.
        let plain_count = match primitive(operator) {
            Some(Primitive::Steps | Primitive::AllLanes) => 0,
            Some(Primitive::When) => 1,
            _ => dag.len(),
        };
        let plain = dag.arguments().take(plain_count).map(|(value, name)| self.argument(value, name));
        let mut arguments = plain.collect::<Result<Vec<_>>>()?;
        arguments.extend(self.statements(dag.arguments().skip(plain_count))?);
        self.application(operator, arguments)
    }

    fn application(&mut self, operator: Record<'r>, arguments: Vec<Term>) -> Result<Term> {
        let (name, count) = (operator.name(), arguments.len());
        if let [only] = arguments[..] {
            match self.model.types.get(operator) {
                Some(value_type) if value_type.bits() > 0 => {
                    return Ok(Term::Cast(value_type.without_pointers(), self.table.row(only)));
                }
                _ if matches!(name, "node" | "fpbits" | "computed" | "OtherVT" | "untyped") => return Ok(only),
                _ => {}
            }
        }
        let list = self.table.list(&arguments);
        let (term, (fewest, most)) = if let Some(primitive) = primitive(operator) {
            (Term::Primitive(primitive, list), primitive.counts())
        } else if let Some(operation) = self.model.operations.get(operator) {
            let declared = operator.get_def("TypeProfile").and_then(|profile| profile.get_int("NumOperands"));
            let declared = declared.and_then(|count| usize::try_from(count).ok());
            (Term::Operation(operation, list), declared.map_or((0, usize::MAX), |count| (count, count)))
        } else if operator.is_a("Routine") || operator.is_a("PatFrags") {
            let routine = self.routine(operator)?;
            let parameters = self.table.as_table().get(routine).parameters.length as usize;
            (Term::Call(routine, list), (parameters, parameters))
        } else {
            return Err(self
                .error(format!("`{name}` cannot stand in a meaning"))
                .help("use an operation, a primitive or a `Routine`"));
        };
        if !(fewest..=most).contains(&count) {
            let more = if most > fewest { " or more" } else { "" };
            return Err(self.error(format!("`{name}` takes {fewest}{more} arguments, not {count}")));
        }
        Ok(term)
    }

    fn routine(&mut self, record: Record<'r>) -> Result<Ref<RoutineRow>> {
        if let Some(&known) = self.routines.get(&record.id()) {
            return known.ok_or_else(|| record.error(format!("`{}` is defined by itself", record.name())));
        }
        self.routines.insert(record.id(), None);
        let parts = match record.is_a("Routine") {
            true => {
                record.list("Body").and_then(|body| Ok((record.dag("Parameters")?, self.body(body.iter(), record)?)))
            }
            false => self.fragment(record),
        };
        self.routines.remove(&record.id());
        let (parameters, body) = parts?;
        let row = self.routine_row(record.name(), parameters, body);
        self.routines.insert(record.id(), Some(row));
        Ok(row)
    }

    /// A fragment means its first alternative, with what it says about a memory access.
    fn fragment(&mut self, record: Record<'r>) -> Result<(Dag<'r>, List<Term>)> {
        let first = record
            .list("Fragments")?
            .get(0)
            .ok_or_else(|| record.error("a fragment with no alternative has no meaning"))?;
        let inner = self.closed_term(first, record)?;
        let mut term = self.table.as_table().get(inner);
        let is_set = |field| record.get_bit(field) == Some(true);
        let extensions =
            [("IsAnyExtLoad", Extension::Any), ("IsSignExtLoad", Extension::Sign), ("IsZeroExtLoad", Extension::Zero)];
        let extension = extensions.into_iter().find(|(field, _)| is_set(*field)).map(|(_, extension)| extension);
        let sized = record.get_int("MemorySize").and_then(|bits| u16::try_from(bits).ok());
        let sized =
            sized.filter(|bits| (1..=4096).contains(bits)).map(|bits| tdl_runtime::ValueType::integer(bits.into()));
        let memory_type =
            record.get_def("MemoryVT").and_then(|memory_type| self.model.types.get(memory_type)).or(sized);
        if extension.is_some() || memory_type.is_some() {
            term = Term::Access(extension.unwrap_or_default(), memory_type, inner);
        }
        if let Some(&space) = record.get_ints("AddressSpaces").unwrap_or_default().first() {
            term = Term::Primitive(Primitive::InSpace, self.table.list(&[Term::Integer(space), term]));
        }
        Ok((record.dag("Operands")?, self.table.list(&[term])))
    }
}

fn primitive(record: Record<'_>) -> Option<Primitive> {
    let is_primitive = record.is_a("Primitive") || matches!(record.name(), "set" | "ops" | "variable_ops");
    Primitive::ALL.iter().copied().find(|primitive| is_primitive && primitive.name() == record.name())
}
