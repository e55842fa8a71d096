//! Turns the source of a rule into a graph over variables.

use tdl::selection::{Kind, NodeId, Question, Test};
use tdl_runtime::selection::Flags;
use tdl_runtime::{Condition, Operation, ValueType};

use super::builder::{Builder, Built, Frame, Skip, unknown};
use super::result::Item;
use crate::float::Rounding;
use crate::value::Value;

impl<'a, 'r> Builder<'a, 'r> {
    /// The value of a node of the source. It has no pieces if the node gives none.
    pub fn source(&mut self, frame: &mut Frame<'a, 'r>, node: NodeId) -> Built<Value> {
        if let Some(known) = frame.values.get(&node) {
            return Ok(known.clone());
        }
        let (rule, was_uniform) = (frame.rule, frame.is_uniform);
        frame.is_uniform |= frame.allowed(node, Question::IsDivergent).is_some_and(|answers| answers == [0]);
        let twin =
            rule.tests_of(node).find_map(|test| if let Test::SameAs(other) = test { Some(*other) } else { None });
        let value = match twin.filter(|_| rule.kind(node) == Kind::Value) {
            Some(twin) => self.source(frame, twin)?,
            None => self.fresh_source(frame, node)?,
        };
        frame.is_uniform = was_uniform;
        frame.values.insert(node, value.clone());
        rule.tests_of(node).try_for_each(|test| self.assume(frame, test, &value))?;
        Ok(value)
    }

    fn fresh_source(&mut self, frame: &mut Frame<'a, 'r>, node: NodeId) -> Built<Value> {
        use Operation as O;
        let (rule, value_type) = (frame.rule, frame.rule.value_type(node).without_pointers());
        let name = format!("{}${}", frame.prefix, rule.name(node).unwrap_or("_"));
        let value = match rule.kind(node) {
            Kind::Value | Kind::Register(_) if value_type.bits() == 0 => {
                return unknown(format!("`{name}` has no size"));
            }
            Kind::Value => self.leaf(frame, node, value_type),
            Kind::Register(register) => {
                let value = self.variable(value_type, frame.is_uniform);
                let always = self.graph.truth(true);
                self.registers.write(&mut self.graph, register, &value, always).map(|()| value)?
            }
            Kind::Operation(O::CONSTANT | O::FLOAT_CONSTANT | O::GLOBAL_ADDRESS | O::FRAME_INDEX | O::BLOCK, _) => {
                self.variable(if value_type.bits() == 0 { ValueType::I64 } else { value_type }, true)
            }
            Kind::Operation(operation, _) => return self.source_operation(frame, node, operation),
            Kind::Complex(record) => return self.case(frame, node, record, name),
            Kind::Condition(None) => {
                let condition = self.any_condition(frame, node)?;
                self.graph.constant_value(condition as i64, ValueType::I32)
            }
            Kind::Splat(ones) => return Ok(self.graph.constant_value(-i64::from(ones), value_type)),
            kind => {
                return self.fixed(kind, value_type).map_or_else(|| unknown(format!("`{name}` may be any type")), Ok);
            }
        };
        self.shown.push((name, value.clone()));
        Ok(value)
    }

    /// Any value. One that is known to be narrow is made so, which suits the tests and the solver alike.
    fn leaf(&mut self, frame: &Frame<'a, 'r>, node: NodeId, value_type: ValueType) -> Value {
        let narrow = frame.rule.tests_of(node).find_map(|test| match *test {
            Test::UnsignedBits(bits) => Some((bits, Operation::ZEXT)),
            Test::SignedBits(bits) => Some((bits, Operation::SEXT)),
            _ => None,
        });
        let narrow = narrow.filter(|(bits, _)| (1..value_type.bits()).contains(bits) && !value_type.is_vector());
        let value = self.variable(narrow.map_or(value_type, |(bits, _)| ValueType::integer(bits)), frame.is_uniform);
        narrow
            .and_then(|(_, extension)| {
                self.graph.apply(extension, value_type, std::slice::from_ref(&value), Rounding::default()).ok()
            })
            .unwrap_or(value)
    }

    fn any_condition(&mut self, frame: &Frame<'a, 'r>, node: NodeId) -> Built<Condition> {
        use Condition::{Eq, Ne, Oeq, Ugt, Ule, Une};
        let rule = frame.rule;
        let comparison = rule.subtree(rule.source).find(|&user| rule.operands(user).contains(&node));
        let is_float = comparison.is_some_and(|user| rule.value_type(rule.operands(user)[0]).is_float());
        let allowed = rule
            .tests_of(node)
            .fold(u32::MAX, |all, test| if let Test::ConditionIn(set) = test { all & set } else { all });
        let [float, unsigned, signed] = [Oeq as u8..=Une as u8, Ugt as u8..=Ule as u8, Eq as u8..=Ne as u8];
        let occurs = |code: u8| {
            if is_float { float.contains(&code) } else { unsigned.contains(&code) || signed.contains(&code) }
        };
        let conditions: Vec<_> = Condition::ALL
            .iter()
            .copied()
            .filter(|&code| occurs(code as u8) && allowed >> code as u8 & 1 != 0)
            .collect();
        self.choose(&conditions)
    }

    /// One case of an operand pattern. It is checked as if no earlier case stood before it.
    fn case(
        &mut self,
        frame: &mut Frame<'a, 'r>,
        node: NodeId,
        record: tdl::records::Record<'r>,
        name: String,
    ) -> Built<Value> {
        let cases = self.subject.selection.cases(record);
        let Some(case) = self.choices.among(cases) else {
            return unknown(format!("`{}` is matched by Rust", record.name()));
        };
        self.effects.consulted.extend(&case.predicates);
        if !self.setting.subtarget.satisfies_all(case.predicates.iter().copied()) {
            return Err(Skip::Impossible);
        }
        let prefix = if name.ends_with("$_") { frame.prefix.clone() } else { format!("{name}.") };
        let mut inner = Frame { is_uniform: frame.is_uniform, prefix, ..Frame::new(case) };
        let value = self.source(&mut inner, case.source)?;
        self.assume_when(&mut inner)?;
        for (&yielded, &result) in frame.rule.operands(node).iter().zip(&case.results) {
            let item = self.item(&mut inner, result)?;
            if matches!(item, Item::Immediate(_) | Item::Value(_)) {
                let value = self.value_of(&item, frame.rule.value_type(yielded))?;
                frame.rule.tests_of(yielded).try_for_each(|test| self.assume(frame, test, &value))?;
            }
            frame.items.insert(yielded, vec![item]);
        }
        let value_type = frame.rule.value_type(node).without_pointers();
        if value.width() == value_type.bits() { Ok(value.retyped(value_type)) } else { Err(Skip::Impossible) }
    }

    fn source_operation(&mut self, frame: &mut Frame<'a, 'r>, node: NodeId, operation: Operation) -> Built<Value> {
        use Operation as O;
        let rule = frame.rule;
        let operands =
            rule.operands(node).iter().map(|&operand| self.source(frame, operand)).collect::<Built<Vec<_>>>()?;
        let (flags, mut value_type) = (frame.flags(node), rule.value_type(node).without_pointers());
        let is_inexact =
            [Flags::APPROXIMATE, Flags::ALLOW_RECIPROCAL, Flags::REASSOCIATE].iter().any(|&flag| flags.contains(flag));
        if is_inexact || matches!(operation, O::FSIN | O::FCOS | O::FEXP2 | O::FLOG2) {
            self.approximation = Some("its source allows an approximation, and states no bound");
            self.setting.is_exact = true;
        }
        if operation == O::ADDRESS_SPACE_CAST {
            return self.address_cast(frame, node, &operands[0]);
        }
        if node == rule.source && !rule.later_results.is_empty() {
            let later: u32 = rule.later_results.iter().map(|&later| rule.value_type(later).bits()).sum();
            value_type = ValueType::integer((value_type.bits() + later).min(ValueType::MAX_BITS));
        }
        let is_custom_access =
            self.setting.target.operation(operation).is_some_and(|info| info.may_load() || info.may_store());
        if (O::LOAD..=O::ATOMIC_DECREMENT).contains(&operation) || is_custom_access {
            frame.access = self.choose_access(frame, node, operation, &operands)?;
        }
        let fused = self.fused(frame, node, operation, &operands)?;
        let value = fused.map_or_else(|| self.operation(operation, value_type, &operands, frame.access), Ok)?;
        Ok(self.graph.promised(operation, flags, &operands, value, true)?)
    }

    /// Where `contract` lets a sum take in a product, the source is taken to have done so: that is what such a rule is for.
    fn fused(
        &mut self,
        frame: &mut Frame<'a, 'r>,
        node: NodeId,
        operation: Operation,
        operands: &[Value],
    ) -> Built<Option<Value>> {
        let (rule, value_type) = (frame.rule, frame.rule.value_type(node));
        let may_fuse = |node| frame.flags(node).contains(Flags::ALLOW_CONTRACT);
        let is_product =
            |&operand: &NodeId| matches!(rule.kind(operand), Kind::Operation(Operation::FMUL, _)) && may_fuse(operand);
        let side = rule
            .operands(node)
            .iter()
            .position(is_product)
            .filter(|_| matches!(operation, Operation::FADD | Operation::FSUB) && may_fuse(node));
        let Some(side) = side else { return Ok(None) };
        let factors = rule.operands(rule.operands(node)[side]);
        let mut terms = [self.source(frame, factors[0])?, self.source(frame, factors[1])?, operands[1 - side].clone()];
        if operation == Operation::FSUB {
            let negated = &mut terms[if side == 0 { 2 } else { 0 }];
            *negated =
                self.graph.apply(Operation::FNEG, value_type, std::slice::from_ref(negated), Rounding::default())?;
        }
        Ok(Some(self.graph.apply(Operation::FMA, value_type, &terms, Rounding::default())?))
    }
}
