//! Applies the description's rewrite rules.

use tdl_runtime::selection::{self, NewNode, RuleSet};
use tdl_runtime::{MemoryAccess, Operand, Operands, Operation, ValueType};

use super::{Item, Legalizer};
use crate::ir::{Builder, FAST_MATH, Flags, Value};
use crate::passes::graph::{Graph, Node};

impl Legalizer<'_, '_> {
    /// What the best rule of a set makes of an instruction. For one without a result, any value.
    #[inline]
    pub(super) fn apply(&mut self, rules: RuleSet, item: &Item) -> Option<Value> {
        let (function, target) = (&*self.builder, self.abilities.target);
        let graph = Graph { function, target, uses: &self.uses, root: item.id, is_root_divergent: true };
        let rewrite = self.abilities.matcher.rewrite(rules, &graph, Node::of(function, item.id)).ok()?;
        let (access, flags) = (function.access(item.id).copied(), Flags(function[item.id].flags.0 & FAST_MATH.0));
        let renames = rewrite.covered().len() == 1;
        rewrite
            .build(&mut Rewriter {
                builder: &mut self.builder,
                access,
                flags: if renames { flags } else { Flags::NONE },
            })
            .value()
    }

    /// Whether a pattern selects the instruction as it stands. An intrinsic's immediates make that the only test for it.
    pub(super) fn matches_pattern(&mut self, item: &Item) -> bool {
        let function = &*self.builder;
        let graph =
            Graph { function, target: self.abilities.target, uses: &[], root: item.id, is_root_divergent: true };
        self.abilities.matcher.select(&graph, Node::of(function, item.id)).is_ok()
    }
}

struct Rewriter<'a, 'f> {
    builder: &'a mut Builder<'f>,
    access: Option<MemoryAccess>,
    /// The promises about the root's result, which hold for the operation that replaces it.
    flags: Flags,
}

impl selection::Builder<Node> for Rewriter<'_, '_> {
    fn constant(&mut self, ty: ValueType, value: i64) -> Node {
        Node::Value(self.builder.splat_constant(ty, value as u128))
    }

    fn operation(&mut self, node: NewNode<'_, Node>) -> Node {
        let builder = &mut *self.builder;
        if node.operation == Operation::UNDEF {
            return Node::Value(builder.undefined(node.value_type));
        }
        let mut inputs = Operands::new();
        node.operands.iter().filter_map(|operand| operand.value()).for_each(|value| inputs.push(value.into()));
        if let Some(detail) =
            node.condition.map(|condition| condition as u32).or(node.named_type.map(ValueType::element_bits))
        {
            inputs.push(Operand::Immediate(detail.into()));
        }
        let inherited = if node.is_last { self.flags.0 & Flags::APPROXIMATE.0 } else { 0 };
        builder.flags = Flags(node.flags.0 | inherited);
        if node.operation < Operation::LOAD {
            return Node::Value(builder.value(node.operation, node.value_type, &inputs));
        }
        let types = Some(node.value_type).filter(|&ty| ty != ValueType::VOID);
        let (id, results) = builder.values(node.operation, types.as_slice(), &inputs);
        if let Some(access) = self.access {
            builder.set_access(id, access);
        }
        Node::Value(results.first().copied().unwrap_or_else(|| builder.undefined(ValueType::I1)))
    }
}
