//! Prints rules as DAGs, with their inferred types and their conditions.

use std::fmt::Write;

use tdl_runtime::selection::Flags;
use tdl_runtime::{Condition, ValueType};

use super::conditions::MEMORY_FACTS;
use super::tree::{Kind, NodeId, Role, Rule, Test};
use crate::model::Model;
use crate::model::expression::{self, Expression};

/// The most characters of a tree that a message quotes, and of one that is printed in full.
const BRIEF: usize = 80;
const LONGEST: usize = 20_000;

pub struct Printer<'a, 'r> {
    pub model: &'a Model<'r>,
    pub expressions: &'a [Expression],
    pub rule: &'a Rule<'r>,
}

impl<'r> Printer<'_, 'r> {
    /// A node as a message names it: by its name, or else by the start of its text.
    pub fn brief(&self, node: NodeId) -> String {
        if let Some(name) = self.rule.name(node) {
            return format!("${name}");
        }
        let mut text = String::new();
        self.write(&mut text, node, false);
        if let Some((cut, _)) = text.char_indices().nth(BRIEF) {
            text.replace_range(cut.., "…");
        }
        text
    }

    /// The source, with the rule's `When`.
    pub fn source(&self) -> String {
        let mut text = String::new();
        self.write(&mut text, self.rule.source, true);
        for &condition in &self.rule.when {
            text.push_str(" when ");
            self.write(&mut text, condition, false);
        }
        text
    }

    pub fn results(&self) -> String {
        let mut text = String::new();
        match self.rule.role {
            Role::Case(_) => self.write_call(&mut text, "ops", &self.rule.results, false),
            _ => self.write_list(&mut text, &self.rule.results, matches!(self.rule.role, Role::Rewrite(_))),
        }
        text
    }

    fn write_list(&self, text: &mut String, nodes: &[NodeId], in_full: bool) {
        for (index, &node) in nodes.iter().enumerate() {
            text.push_str(if index == 0 { "" } else { ", " });
            self.write(text, node, in_full);
        }
    }

    fn write_call(&self, text: &mut String, operator: &str, operands: &[NodeId], in_full: bool) {
        let _ = write!(text, "({operator}{}", if operands.is_empty() { "" } else { " " });
        self.write_list(text, operands, in_full);
        text.push(')');
    }

    /// Types and conditions are shown only `in_full`.
    fn write(&self, text: &mut String, node: NodeId, in_full: bool) {
        if text.len() > LONGEST {
            return;
        }
        let (rule, model, kind) = (self.rule, self.model, self.rule.kind(node));
        let shown_type = Some(rule.value_type(node)).filter(|&found| in_full && found != ValueType::VOID);
        let shown_type =
            shown_type.filter(|_| !matches!(kind, Kind::Condition(_) | Kind::NamedType(_) | Kind::Bound(..)));
        let type_name = shown_type.map(|found| model.types.name(found));
        let repeated =
            rule.tests_of(node).find_map(|test| if let Test::SameAs(first) = test { rule.name(*first) } else { None });
        let name = rule.name(node).or(repeated);
        let is_plain = matches!(kind, Kind::Value | Kind::Yielded);
        if let Some(type_name) = type_name.as_ref().filter(|_| !is_plain) {
            let _ = write!(text, "({type_name} ");
        }
        match kind {
            Kind::Value | Kind::Yielded => {
                text.push_str(type_name.as_deref().unwrap_or(if name.is_some() { "" } else { "node" }))
            }
            Kind::Operation(operation, _) if rule.operands(node).is_empty() => {
                text.push_str(model.operations.name(operation))
            }
            Kind::Operation(operation, _) => {
                self.write_call(text, model.operations.name(operation), rule.operands(node), in_full)
            }
            Kind::Constant(value) if rule.value_type(node).is_float() => drop(write!(text, "(fpbits {value:#x})")),
            Kind::Constant(value) => drop(write!(text, "{value}")),
            Kind::Condition(condition) => text.push_str(condition.map_or("cond", Condition::name)),
            Kind::NamedType(named) => text.push_str(&named.map_or("vt".into(), |named| model.types.name(named))),
            Kind::Register(register) => text.push_str(&model.registers.all[register.index()].name),
            Kind::Splat(ones) => text.push_str(if ones { "immAllOnesV" } else { "immAllZerosV" }),
            Kind::Complex(record) if rule.operands(node).iter().all(|&value| rule.name(value).is_none()) => {
                text.push_str(record.name())
            }
            Kind::Complex(record) | Kind::Transform(record) => {
                self.write_call(text, record.name(), rule.operands(node), false)
            }
            Kind::Bound(source, _) => text.push_str(&self.bound_name(source)),
            Kind::Memory(_, question) => {
                text.extend(MEMORY_FACTS.iter().filter(|fact| fact.1 == question).flat_map(|fact| ["$", fact.0]))
            }
            Kind::Computed(index) => {
                let parameters: Vec<_> = rule.operands(node).iter().map(|&operand| self.brief(operand)).collect();
                text.push_str(&expression_text(&self.expressions[index], &parameters));
            }
            Kind::Instruction(opcode) => {
                self.write_call(text, model.instructions.all[opcode.index()].record.name(), rule.operands(node), false)
            }
            Kind::OutputOf(index) => drop(write!(text, "(output_of {}, {index})", self.brief(rule.operands(node)[0]))),
            Kind::SubRegister(index) => text.push_str(model.registers.indices[index.0 as usize].record.name()),
            Kind::Class(class) => text.push_str(model.registers.classes[class.0 as usize].record.name()),
            Kind::Absent => text.push('?'),
        }
        if let Some(name) = name {
            let _ = write!(text, "{}${name}", if is_plain && type_name.is_none() { "" } else { ":" });
        }
        if type_name.is_some() && !is_plain {
            text.push(')');
        }
        for test in rule.tests_of(node).filter(|test| in_full && !matches!(test, Test::SameAs(_) | Test::Bank(_))) {
            let _ = write!(text, "<{}>", self.test(test));
        }
    }

    /// The name of a node of the source; for an unnamed value of a complex pattern, its place in the named group.
    fn bound_name(&self, source: NodeId) -> String {
        let rule = self.rule;
        let in_group = |group| {
            Some(format!("${}.{}", rule.name(group)?, rule.operands(group).iter().position(|&value| value == source)?))
        };
        rule.name(source)
            .map(|name| format!("${name}"))
            .or_else(|| rule.node_ids().find_map(in_group))
            .unwrap_or("node".into())
    }

    /// A condition, as a phrase that follows its node.
    pub fn test(&self, test: &Test<'r>) -> String {
        match test {
            Test::Immediate(index) => expression_text(&self.expressions[*index], &["$imm".into(), "$width".into()]),
            Test::SameAs(node) => format!("the same as {}", self.brief(*node)),
            Test::ConditionIn(codes) => either(
                Condition::ALL.iter().filter(|&&code| codes >> code as u32 & 1 != 0).map(|code| code.name().into()),
            ),
            Test::Flags(flags) => Flags::RECORDS
                .iter()
                .filter(|flag| flags.contains(flag.0))
                .map(|flag| flag.1)
                .collect::<Vec<_>>()
                .join(" and "),
            Test::UnsignedBits(bits) => format!("{bits} unsigned bits"),
            Test::SignedBits(bits) => format!("{bits} signed bits"),
            Test::LeadingZeros(bits) => format!("{bits} leading zeros"),
            Test::TrailingZeros(bits) => format!("{bits} trailing zeros"),
            Test::Uses(0) => "no use".into(),
            Test::Uses(_) => "one use".into(),
            Test::Alignment(bytes) => format!("aligned to {bytes}"),
            Test::Bank(banks) => {
                let all = self.model.records.derived_from("RegisterBank").enumerate();
                format!(
                    "in {}",
                    either(all.filter(|(number, _)| banks >> number & 1 != 0).map(|(_, bank)| bank.name().into()))
                )
            }
            Test::OneOf(question, answers) => {
                either(answers.iter().map(|&answer| question.describe(answer, &self.model.core())))
            }
            Test::ImmediateHook(record) | Test::NodeHook(record, _) => record.name().into(),
        }
    }
}

fn either(choices: impl Iterator<Item = String>) -> String {
    choices.collect::<Vec<_>>().join(" or ")
}

fn expression_text(expression: &Expression, parameters: &[String]) -> String {
    let operator = match &expression.kind {
        expression::Kind::Constant(value) => return value.to_string(),
        expression::Kind::Parameter(index) => return parameters.get(*index as usize).cloned().unwrap_or_default(),
        expression::Kind::Apply(operation, _) => format!("{operation:?}"),
        expression::Kind::Compare(condition, _) => condition.name().to_lowercase(),
    };
    let operands: Vec<_> = expression.operands().iter().map(|operand| expression_text(operand, parameters)).collect();
    format!("({operator} {})", operands.join(", "))
}
