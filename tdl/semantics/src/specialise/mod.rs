//! Turns the meaning of one instruction, given its operands, into a graph and a list of effects.
//!
//! Types are worked out on the way: each term is asked for the type that its place suggests, and may
//! answer with one of its own. Whatever depends only on constants is decided here. A routine's
//! arguments are worked out where they are first used, so that they can be operands to `set`.

mod operands;
mod operations;
mod primitives;
#[cfg(feature = "verify")]
mod rules;

use smallvec::SmallVec;
use tdl_runtime::meaning::rows::{Primitive, RoutineRow, Term};
use tdl_runtime::table::{List, Table, Text};
use tdl_runtime::{Opcode, Operation, Register, Subtarget, Target, ValueType};

use self::operands::{Place, Site};
use crate::effects::{Access, Effects};
use crate::float::{Format, Rounding};
use crate::graph::{Graph, Id};
use crate::refusal::{Refusal, Result, refuse};
use crate::value::{Firmness, Value};

/// How deep terms may nest, routines included, and how many may be visited for one instruction.
const MAX_DEPTH: u32 = 300;
const MAX_VISITS: u32 = 1 << 20;

/// The machine on which instructions run.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub target: Target<'a>,
    pub subtarget: &'a Subtarget,
    pub wave_size: u32,
    pub pointer_bits: u32,
    /// Whether an approximate operation gives the nearest number.
    pub is_exact: bool,
}

/// What registers hold before an instruction.
pub(crate) trait State {
    /// The type of a register that is read without a cast.
    fn register_type(&self, register: Register) -> Result<ValueType>;
    /// A register's bits, whatever it `Reads` as.
    fn read(&mut self, graph: &mut Graph, register: Register) -> Result<Value>;
    /// The `i64` address of this instruction or of the next.
    fn pc(&mut self, graph: &mut Graph, of_next: bool) -> Id;
}

/// What one slot of an instruction holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Leaf {
    Absent,
    Register(Register),
    /// An `i64`.
    Immediate(Id),
    /// The `i64` address of a label or symbol.
    Address(Id),
}

/// What a term's place asks of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Ask {
    value_type: Option<ValueType>,
    /// Whether a cast stands right around the term.
    is_cast: bool,
    /// For the outermost operations that round.
    rounding: Rounding,
    access: Access,
}

impl Ask {
    fn of(value_type: ValueType) -> Self {
        Self { value_type: Some(value_type), ..Self::default() }
    }

    /// What is asked of an operand of an operation that was asked this.
    fn inner(self, value_type: Option<ValueType>) -> Self {
        Self { value_type, rounding: self.rounding, ..Self::default() }
    }
}

/// The names that a term can use: a chain of bindings, and then the parts of an operand.
#[derive(Clone, Copy, Default)]
struct Scope {
    binding: Option<usize>,
    site: Option<usize>,
}

struct Binding {
    name: Text,
    bound: Bound,
    outer: Option<usize>,
}

#[derive(Clone)]
enum Bound {
    Value(Value),
    /// A term, and its value under each question and guard so far. A named DAG keeps its first answer.
    Term {
        term: Term,
        scope: Scope,
        is_named: bool,
        answers: Vec<(Ask, Id, Value)>,
    },
}

impl Bound {
    fn lazy(term: Term, scope: Scope, is_named: bool) -> Self {
        Self::Term { term, scope, is_named, answers: Vec::new() }
    }
}

pub(crate) struct Specialiser<'a, 'b> {
    setting: Setting<'a>,
    table: Table<'a>,
    graph: &'b mut Graph,
    effects: &'b mut Effects,
    state: &'b mut dyn State,
    leaves: &'b [Leaf],
    /// How many of the leaves belong to declared operands.
    declared_slots: usize,
    /// What the operands that are `Guards` demand.
    lane_guard: Option<Id>,
    sites: Vec<Site>,
    bindings: Vec<Binding>,
    depth: u32,
    visits: u32,
}

impl<'a, 'b> Specialiser<'a, 'b> {
    pub fn new(setting: Setting<'a>, graph: &'b mut Graph, effects: &'b mut Effects, state: &'b mut dyn State) -> Self {
        let (table, (leaves, declared_slots, lane_guard, sites, bindings)) =
            (setting.target.meaning, Default::default());
        Self {
            setting,
            table,
            graph,
            effects,
            state,
            leaves,
            declared_slots,
            lane_guard,
            sites,
            bindings,
            depth: 0,
            visits: 0,
        }
    }

    fn take_operands(&mut self, opcode: Opcode, leaves: &'b [Leaf]) {
        self.leaves = leaves;
        self.declared_slots = self.setting.target.info(opcode).operands().len();
        self.add_sites(self.setting.target.meaning_row(opcode).operands, 0, None);
    }

    /// Adds the effects of an instruction with these operands.
    pub fn instruction(mut self, opcode: Opcode, leaves: &'b [Leaf]) -> Result<()> {
        let body = self.terms(self.setting.target.meaning_row(opcode).body);
        if body.is_empty() {
            return Err(Refusal::Unknown(format!("{} has no meaning", self.setting.target.info(opcode).name())));
        }
        self.take_operands(opcode, leaves);
        let guard = self.instruction_guard()?;
        self.lane_guard = Some(guard);
        self.guarded(guard, |this| this.statements(&body, Scope::default(), Ask::default())).map(drop)
    }

    fn means(&self, operation: Operation) -> Result<RoutineRow> {
        let target = self.setting.target;
        match self.table.list(target.meaning_root().means).search(operation, |row| row.operation) {
            Some(row) => Ok(self.table.get(row.routine)),
            None => Err(Refusal::Unknown(format!("`{}` has no meaning", target.operation_name(operation)))),
        }
    }

    fn terms(&self, list: List<Term>) -> SmallVec<Term, 4> {
        let mut terms = SmallVec::new();
        self.table.list(list).for_each(|term| terms.push(term));
        terms
    }

    /// Does `work` as if under `(when condition, …)`.
    fn guarded<T>(&mut self, condition: Id, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.effects.push_guard(self.graph, condition);
        let result = work(self);
        self.effects.pop_guard();
        result
    }

    fn bind(&mut self, scope: Scope, name: Text, bound: Bound) -> Scope {
        self.bindings.push(Binding { name, bound, outer: scope.binding });
        Scope { binding: Some(self.bindings.len() - 1), ..scope }
    }

    fn binding(&self, scope: Scope, name: Text) -> Option<usize> {
        std::iter::successors(scope.binding, |&index| self.bindings[index].outer)
            .find(|&index| self.bindings[index].name == name)
    }

    /// Runs statements, and gives the value of the last.
    fn statements(&mut self, terms: &[Term], mut scope: Scope, ask: Ask) -> Result<Value> {
        let mut value = Value::default();
        for (index, &term) in terms.iter().enumerate() {
            value = Value::default();
            match term {
                Term::Declare(name, term) => {
                    scope = self.bind(scope, name, Bound::lazy(self.table.get(term), scope, true))
                }
                Term::Primitive(Primitive::Bind, arguments) => {
                    let [Term::Name(name), term] = self.terms(arguments)[..] else {
                        refuse!("`bind` takes a `$name` first")
                    };
                    let value = self.value(term, scope, Ask::default())?;
                    let bound = if value.firmness == Firmness::Firm {
                        Bound::Value(value)
                    } else {
                        Bound::lazy(term, scope, false)
                    };
                    scope = self.bind(scope, name, bound);
                }
                _ => value = self.value(term, scope, if index + 1 == terms.len() { ask } else { Ask::default() })?,
            }
        }
        Ok(value)
    }

    fn value(&mut self, term: Term, scope: Scope, ask: Ask) -> Result<Value> {
        self.visits += 1;
        if self.depth >= MAX_DEPTH || self.visits > MAX_VISITS {
            refuse!("the meaning nests more than {MAX_DEPTH} deep or takes more than {MAX_VISITS} steps to expand");
        }
        self.depth += 1;
        let result = self.value_of(term, scope, ask);
        self.depth -= 1;
        result
    }

    fn value_of(&mut self, term: Term, scope: Scope, ask: Ask) -> Result<Value> {
        match term {
            Term::Integer(value) => Ok(self.literal(value, ask)),
            Term::String(text) => self.number(self.table.text(text), ask),
            Term::Name(name) => self.name(name, scope, ask),
            Term::Register(register) => self.read(Place::register(register), ask),
            Term::Predicate(predicate) => {
                self.effects.consulted.push(predicate);
                Ok(self.truth(self.setting.subtarget.satisfies(predicate)))
            }
            Term::Cast(value_type, inner) => {
                self.cast(self.table.get(inner), scope, Ask { value_type: Some(value_type), is_cast: true, ..ask })
            }
            Term::Access(extension, memory_type, inner) => {
                let extension = if extension == Default::default() { ask.access.extension } else { extension };
                let access = Access { extension, memory_type: memory_type.or(ask.access.memory_type) };
                self.value(self.table.get(inner), scope, Ask { access, ..ask })
            }
            Term::Declare(..) => Ok(Value::default()),
            Term::Primitive(primitive, arguments) => self.primitive(primitive, &self.terms(arguments), scope, ask),
            Term::Operation(operation, arguments) if operation.generic_name().is_some() => {
                self.operation(operation, &self.terms(arguments), scope, ask)
            }
            Term::Operation(operation, arguments) => self.call_custom(operation, arguments, scope, ask),
            Term::Call(routine, arguments) => {
                let arguments = self.table.list(arguments).map(|term| Bound::lazy(term, scope, false)).collect();
                self.call(self.table.get(routine), arguments, scope.site, ask)
            }
        }
    }

    /// A term's value, cut or widened to the type that is asked. Only a name's number may change its width so.
    fn cast(&mut self, term: Term, scope: Scope, ask: Ask) -> Result<Value> {
        let (value, value_type) = (self.value(term, scope, ask)?, ask.value_type.unwrap_or_default());
        let are_numbers = value.value_type.is_float() && value_type.is_float() && !matches!(term, Term::Name(_));
        if value.is_void() || (are_numbers && value.width() != value_type.bits()) {
            refuse!("a value of type {} stands where {value_type} is needed", value.value_type);
        }
        Ok(self.graph.extract(&value, 0, value_type))
    }

    fn value_as(&mut self, term: Term, scope: Scope, value_type: ValueType) -> Result<Value> {
        self.cast(term, scope, Ask::of(value_type))
    }

    fn call_custom(&mut self, operation: Operation, arguments: List<Term>, scope: Scope, ask: Ask) -> Result<Value> {
        let (routine, info) = (self.means(operation)?, self.setting.target.operation(operation));
        let sized =
            |declared: Option<ValueType>| declared.filter(|found| found.bits() > 0).map(ValueType::without_pointers);
        let mut values = Vec::new();
        for (index, term) in self.table.list(arguments).enumerate() {
            values.push(match sized(info.and_then(|info| info.parameters().get(index).flatten())) {
                Some(value_type) => Bound::Value(self.value_as(term, scope, value_type)?),
                None => Bound::lazy(term, scope, false),
            });
        }
        match sized(info.filter(|info| info.results().len() == 1).and_then(|info| info.results().at(0))) {
            Some(result) => {
                self.call(routine, values, None, Ask::of(result)).map(|value| self.graph.extract(&value, 0, result))
            }
            None => self.call(routine, values, None, ask),
        }
    }

    fn call(&mut self, routine: RoutineRow, arguments: Vec<Bound>, site: Option<usize>, ask: Ask) -> Result<Value> {
        let (name, count) = (self.table.text(routine.name), routine.parameters.length);
        if arguments.len() != count as usize {
            refuse!("`{name}` takes {count} arguments, not {}", arguments.len());
        }
        let mut scope = Scope { binding: None, site };
        for (name, bound) in self.table.list(routine.parameters).zip(arguments) {
            scope = self.bind(scope, name, bound);
        }
        self.statements(&self.terms(routine.body), scope, ask)
    }

    fn name(&mut self, name: Text, scope: Scope, ask: Ask) -> Result<Value> {
        let Some(index) = self.binding(scope, name) else { return self.read_named(name, scope, ask) };
        let (term, scope) = match &self.bindings[index].bound {
            Bound::Value(value) => return Ok(value.clone()),
            Bound::Term { term, scope, is_named, answers } => {
                let fits = |(asked, guard, value): &&(Ask, Id, Value)| {
                    let is_settled = *is_named && (value.firmness == Firmness::Firm || ask.value_type.is_none());
                    (*asked == ask || is_settled) && self.effects.is_valid_under(self.graph, *guard)
                };
                match answers.iter().find(fits) {
                    Some((_, _, value)) => return Ok(value.clone()),
                    None => (*term, *scope),
                }
            }
        };
        let (value, guard) = (self.value(term, scope, ask)?, self.effects.guard(self.graph));
        if let Bound::Term { answers, .. } = &mut self.bindings[index].bound
            && !value.is_void()
        {
            answers.push((ask, guard, value.clone()));
        }
        Ok(value)
    }

    /// A term's value in its own type, as one node.
    fn node(&mut self, term: Term, scope: Scope) -> Result<Id> {
        let value = self.value(term, scope, Ask::default())?;
        self.graph.whole(&value)
    }

    fn condition(&mut self, term: Term, scope: Scope) -> Result<Id> {
        let value = self.value(term, scope, Ask::default())?;
        self.graph.condition(&value)
    }

    fn constant(&mut self, term: Term, scope: Scope, what: &'static str) -> Result<u32> {
        let id = self.node(term, scope)?;
        let value = self.graph.as_constant(id).ok_or(Refusal::NotConstant(id, what))?;
        Ok(u32::try_from(value).unwrap_or(u32::MAX))
    }

    fn truth(&mut self, value: bool) -> Value {
        Value::new(ValueType::I1, self.graph.truth(value))
    }

    fn literal(&mut self, value: i64, ask: Ask) -> Value {
        let own_type =
            if i32::try_from(value).is_ok() || u32::try_from(value).is_ok() { ValueType::I32 } else { ValueType::I64 };
        let id = self.graph.constant(64, value as u128);
        self.graph.sign_extended(id, ask.value_type.unwrap_or(own_type)).with_firmness(Firmness::Loose)
    }

    fn number(&mut self, text: &str, ask: Ask) -> Result<Value> {
        let shape = ask.value_type.filter(|&asked| Format::of(asked).is_some()).unwrap_or(ValueType::F32);
        let format = Format::of(shape).unwrap_or(Format::Single);
        let id = match (text, text.parse()) {
            ("smallest_normal", _) => self.graph.constant(format.width(), format.smallest_normal()),
            (_, Ok(number)) => self.graph.number(format, number),
            _ => refuse!("\"{text}\" is not a number"),
        };
        let value = self.graph.in_pieces(shape.with_element(format.value_type()), format.width(), |_, _, _| id);
        Ok(value.with_firmness(Firmness::Loose))
    }
}
