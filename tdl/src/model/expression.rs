//! Reads the small integer expressions of a description, such as `(setult $imm, 32)`.
//!
//! A parameter has 64 bits and a comparison one. A number takes the width of what stands beside
//! it, and `(i32 (trunc $x))` or `(i64 (zext …))` change it. A fragment such as `not` or `seteq`
//! is replaced by its body.

use tdl_runtime::expression::{self as runtime, Node, PARAMETER};
use tdl_runtime::{Condition, Operation, integer};

use super::Model;
use crate::diagnostic::Diagnostic;
use crate::records::{Dag, Record, Value};
use crate::source::Span;
use crate::table::TableBuilder;

/// The most nodes that are read for one expression, fragments included.
const MAX_NODES: u32 = 2000;
/// How deep an expression may nest.
const MAX_DEPTH: u32 = 200;

/// A typed integer expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    /// The width of its value, from 1 to 64.
    pub width: u32,
    /// What it computes.
    pub kind: Kind,
}

/// What an [`Expression`] computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A number.
    Constant(i64),
    /// The parameter at this position.
    Parameter(u32),
    /// A generic operation. `sext_inreg` has its narrow width as a constant second operand.
    Apply(Operation, Vec<Expression>),
    /// A comparison.
    Compare(Condition, Box<[Expression; 2]>),
}

impl Expression {
    /// Reads `value`, in which `$name` stands for the parameter of that name. Errors point at `span`.
    pub fn read<'r>(model: &Model<'r>, value: Value<'r>, parameters: &[&str], span: Span) -> Result<Self, Diagnostic> {
        Self::read_argument(model, (value, None), parameters, span)
    }

    /// Reads one argument of a DAG, which may be a bare `$name`.
    pub(crate) fn read_argument<'r>(
        model: &Model<'r>,
        argument: (Value<'r>, Option<&'r str>),
        parameters: &[&str],
        span: Span,
    ) -> Result<Self, Diagnostic> {
        let parameter = |(index, name)| (name, Self { width: 64, kind: Kind::Parameter(index as u32) });
        let scope: Vec<_> = parameters.iter().copied().enumerate().map(parameter).collect();
        Reader { model, span, nodes: 0, depth: 0 }.argument(argument, &scope, None)
    }

    /// Stores the expression for [`tdl_runtime::expression::evaluate`].
    pub(crate) fn write(&self, table: &mut TableBuilder) -> runtime::Expression {
        let mut words = [0; 3];
        let (operation, operands) = match &self.kind {
            Kind::Constant(value) => {
                words = [*value as u32, (*value >> 32) as u32, 0];
                (Operation::CONSTANT, &[][..])
            }
            Kind::Parameter(index) => {
                words[0] = *index;
                (PARAMETER, &[][..])
            }
            Kind::Apply(operation, operands) => {
                words[1] = if *operation == Operation::SEXT { operands[0].width } else { 0 };
                (*operation, &operands[..])
            }
            Kind::Compare(condition, operands) => {
                words[2] = *condition as u32;
                (Operation::SETCC, &operands[..])
            }
        };
        words.iter_mut().zip(operands).for_each(|(word, operand)| *word = operand.write(table).start);
        let width = if operation == Operation::SETCC { operands[0].width } else { self.width };
        let [first, second, third] = words;
        table.row(Node { operation, width, operand_count: operands.len() as u32, first, second, third })
    }

    /// The value for these parameters; `None` where it is undefined.
    /// To evaluate often, store it in a table once instead.
    pub fn evaluate(&self, parameters: &[i64]) -> Option<i64> {
        let mut table = TableBuilder::default();
        let stored = self.write(&mut table);
        runtime::evaluate(&table.as_table(), stored, parameters)
    }

    /// Its operands.
    pub fn operands(&self) -> &[Self] {
        match &self.kind {
            Kind::Apply(_, operands) => operands,
            Kind::Compare(_, operands) => &operands[..],
            Kind::Constant(_) | Kind::Parameter(_) => &[],
        }
    }

    fn size(&self) -> u32 {
        1 + self.operands().iter().map(Self::size).sum::<u32>()
    }
}

type Scope<'a> = [(&'a str, Expression)];
type Read = Result<Expression, Diagnostic>;

struct Reader<'a, 'r> {
    model: &'a Model<'r>,
    span: Span,
    nodes: u32,
    depth: u32,
}

impl<'r> Reader<'_, 'r> {
    /// `cast` is the width that a type around the argument asks for.
    fn argument(&mut self, (value, name): (Value<'r>, Option<&str>), scope: &Scope<'_>, cast: Option<u32>) -> Read {
        if self.nodes > MAX_NODES || self.depth > MAX_DEPTH {
            return Err(self.error(format!("an expression has over {MAX_NODES} nodes, or nests over {MAX_DEPTH} deep")));
        }
        (self.nodes, self.depth) = (self.nodes + 1, self.depth + 1);
        let expression = match (value, name) {
            (Value::Dag(dag), _) => self.dag(dag, scope, cast),
            (Value::Unset | Value::Def(_), Some(name)) => self.variable(name, scope),
            _ => match value.as_int() {
                Some(number) => Ok(Expression { width: 64, kind: Kind::Constant(number) }),
                None => Err(self.not_an_expression(value)),
            },
        };
        self.depth -= 1;
        expression
    }

    fn variable(&mut self, name: &str, scope: &Scope<'_>) -> Read {
        let (_, value) = scope.iter().find(|(known, _)| *known == name).ok_or_else(|| {
            self.error(format!("there is no `${name}` here")).suggest(name, scope.iter().map(|(known, _)| *known))
        })?;
        self.nodes += value.size() - 1;
        Ok(value.clone())
    }

    fn dag(&mut self, dag: Dag<'r>, scope: &Scope<'_>, cast: Option<u32>) -> Read {
        let operator = dag.operator().as_def().ok_or_else(|| self.not_an_expression(Value::Dag(dag)))?;
        let mut arguments: Vec<_> = dag.arguments().collect();
        if let (Some(width), &[inner]) = (self.width_of(operator), arguments.as_slice()) {
            let inner = self.argument(inner, scope, Some(width))?;
            return self.fit(inner, width);
        }
        let operation = self.model.operations.get(operator);
        // `setcc` and `sext_inreg` end with a record that is not a value.
        let has_detail = matches!(operation, Some(Operation::SETCC | Operation::SEXT_INREG));
        let detail = if has_detail { arguments.pop().and_then(|(detail, _)| detail.as_def()) } else { None };
        let operands = arguments.into_iter().map(|argument| self.argument(argument, scope, None));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let expression = match operation {
            Some(operation) => self.apply(operation, operands, detail, cast)?,
            None => self.fragment(operator, operands, cast)?,
        };
        expression.ok_or_else(|| self.not_an_expression(Value::Dag(dag)))
    }

    fn fragment(
        &mut self,
        fragment: Record<'r>,
        operands: Vec<Expression>,
        cast: Option<u32>,
    ) -> Result<Option<Expression>, Diagnostic> {
        let (Some(names), Some(bodies)) = (fragment.get_dag("Operands"), fragment.get_list("Fragments")) else {
            return Ok(None);
        };
        let Some(body) = bodies.iter().next().filter(|_| names.len() == operands.len() && !names.is_empty()) else {
            return Ok(None);
        };
        let scope: Vec<_> = names.arguments().map(|(_, name)| name.unwrap_or_default()).zip(operands).collect();
        self.argument((body, None), &scope, cast).map(Some)
    }

    /// `None` if the operation is not one on integers, or takes other operands.
    fn apply(
        &self,
        operation: Operation,
        mut operands: Vec<Expression>,
        detail: Option<Record<'r>>,
        cast: Option<u32>,
    ) -> Result<Option<Expression>, Diagnostic> {
        let width = match (operation, operands.as_mut_slice()) {
            (Operation::SETCC, both @ [_, _]) => {
                self.unify(both)?;
                let parts = detail.and_then(|code| Condition::named(code.name())).zip(operands.try_into().ok());
                return Ok(parts.map(|(condition, both)| Expression { width: 1, kind: Kind::Compare(condition, both) }));
            }
            (Operation::SEXT_INREG, &mut [Expression { width, .. }]) => {
                let Some(narrow) = detail.and_then(|narrow| self.width_of(narrow)) else { return Ok(None) };
                operands.push(Expression { width, kind: Kind::Constant(narrow.into()) });
                width
            }
            (Operation::ZEXT | Operation::SEXT, [_]) => cast.unwrap_or(64),
            (Operation::TRUNC, [_]) => {
                cast.ok_or_else(|| self.error("`trunc` needs a type: `(i32 (trunc …))`".into()))?
            }
            (Operation::SELECT, [_, arms @ ..]) if arms.len() == 2 => self.unify(arms)?,
            (Operation::SHL | Operation::SRL | Operation::SRA | Operation::ROTL | Operation::ROTR, [value, _]) => {
                value.width
            }
            (Operation::AND | Operation::OR | Operation::XOR | Operation::ADD, [_, _, _, ..]) => {
                let width = self.unify(&mut operands)?;
                let join = |left, right| Expression { width, kind: Kind::Apply(operation, vec![left, right]) };
                return Ok(operands.into_iter().reduce(join));
            }
            (_, all) if integer::apply(operation, 64, &vec![1; all.len()]).is_some() => self.unify(all)?,
            _ => return Ok(None),
        };
        Ok(Some(Expression { width, kind: Kind::Apply(operation, operands) }))
    }

    /// Gives numbers the width of the other operands, which must agree.
    fn unify(&self, operands: &mut [Expression]) -> Result<u32, Diagnostic> {
        let is_typed = |operand: &&Expression| operand.width != 64 || !matches!(operand.kind, Kind::Constant(_));
        let width = operands.iter().find(is_typed).map_or(64, |operand| operand.width);
        for operand in operands {
            *operand = self.fit(operand.clone(), width)?;
        }
        Ok(width)
    }

    fn fit(&self, expression: Expression, width: u32) -> Read {
        match expression.kind {
            _ if expression.width == width => Ok(expression),
            Kind::Constant(value) if matches!(value >> (width - 1), -1..=1) => Ok(Expression { width, ..expression }),
            Kind::Constant(value) => Err(self.error(format!("{value} does not fit in `i{width}`"))),
            _ => Err(self
                .error(format!("an `i{}` stands where an `i{width}` is needed", expression.width))
                .help("change a width with `zext`, `sext` or `trunc` inside a type: `(i32 (trunc $x))`")),
        }
    }

    fn width_of(&self, record: Record<'r>) -> Option<u32> {
        let value_type = self.model.types.get(record).filter(|found| found.is_integer() && !found.is_vector())?;
        Some(value_type.bits()).filter(|&bits| bits <= 64)
    }

    fn not_an_expression(&self, value: Value<'r>) -> Diagnostic {
        self.error(format!("`{value}` is not an integer expression"))
    }

    fn error(&self, message: String) -> Diagnostic {
        Diagnostic::error(self.span, message)
    }
}
