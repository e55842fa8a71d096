//! A rule as a typed tree: fragments are inlined, names resolved, and every value has one type.
//!
//! A record gives one [`Rule`] for each alternative of its fragments, each of its `Types`, and each
//! hardware mode that changes its types. Commuted forms are not spelled out.

use std::sync::Arc;

use smallvec::SmallVec;
use tdl_runtime::selection::Flags;
pub use tdl_runtime::selection::rows::Question;
use tdl_runtime::{
    Condition, Opcode, Operation, Predicate, Register, RegisterClass, SubRegisterIndex, ValueType, integer,
};

use crate::model::expression::Expression;
use crate::records::Record;
use crate::source::Span;

/// A pattern, a case of an operand pattern, or a rewrite rule.
#[derive(Clone)]
pub struct Rule<'r> {
    /// The `Pattern`, `Instruction`, `Case` or `Rewrite` that states it.
    pub record: Record<'r>,
    /// Which of those it is.
    pub role: Role<'r>,
    /// What the processor must satisfy: the rule's own predicates and, in our prelude, those of its instructions.
    pub predicates: Vec<Predicate>,
    /// The hardware modes in which it has these types, a bit for each; `None` for all.
    pub modes: Option<u32>,
    /// The modes in which its record gives other rules than in the default mode. The matcher tests only for these.
    pub(super) relevant_modes: u32,
    /// Its size plus its `AddedComplexity`. The greatest wins.
    pub complexity: i64,
    /// The root of what it matches.
    pub source: NodeId,
    /// The root's results after the first.
    pub later_results: Vec<NodeId>,
    /// The conditions on nodes of the source.
    pub tests: Vec<(NodeId, Test<'r>)>,
    /// [`Kind::Computed`] nodes that must not be zero.
    pub when: Vec<NodeId>,
    /// A pattern's trees, in the order in which they run, the last giving the value; a case's values; a rewrite's one result.
    pub results: Vec<NodeId>,
    /// Where a pattern's last instruction leaves each result of the root.
    pub outputs: Vec<Output>,
    /// The instructions whose one output is a register that the result names, as in `(JAL X0, $to)`.
    pub fixed_outputs: Vec<(NodeId, Register)>,
    /// The names in the source, without `$`.
    pub names: Vec<(&'r str, NodeId)>,
    pub(super) nodes: Vec<Node<'r>>,
    pub(super) edges: Vec<NodeId>,
}

/// What a rule is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role<'r> {
    /// It selects instructions.
    Pattern,
    /// It is this instruction's own `Pattern`.
    Instruction(Opcode),
    /// It is a case of this `OperandPattern`.
    Case(Record<'r>),
    /// It belongs to this `RuleSet`.
    Rewrite(Record<'r>),
}

/// Where an instruction leaves a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Output {
    /// In this slot of its signature.
    Slot(usize),
    /// In a register that it writes implicitly.
    Register(Register),
}

/// A node of one rule. In a result, one node may be the operand of several others; it is computed once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub(super) u32);

impl NodeId {
    /// Its place in a table of [`Rule::node_count`] entries.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct Node<'r> {
    pub kind: Kind<'r>,
    pub value_type: ValueType,
    pub first_edge: u32,
    pub edge_count: u32,
    pub traits: Traits,
}

/// What the table needs to know of a node of the source, beside its kind.
#[derive(Clone, Copy, Default)]
pub(super) struct Traits {
    pub is_commutative: bool,
    pub is_associative: bool,
    pub has_effects: bool,
    /// Its operation takes any number of operands, and the rule means as many as it writes.
    pub counts_operands: bool,
    /// Operands beyond those written are passed on.
    pub is_variadic: bool,
    /// It is a block, a symbol or a stack slot.
    pub is_symbol: bool,
    /// Its type follows from one that is tested earlier.
    pub has_implied_type: bool,
}

/// What a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind<'r> {
    /// In a source, any value of its type.
    Value,
    /// An operation on its operands. In a source, `imm` and `bb` are operations with none. Only a rewrite's result has flags.
    Operation(Operation, Flags),
    /// An integer, sign-extended, or the bits of a floating-point number.
    Constant(i64),
    /// A condition code; in a source, `None` is any.
    Condition(Option<Condition>),
    /// A type as an operand, as in `sext_inreg`; in a source, `None` is any.
    NamedType(Option<ValueType>),
    /// In a source, any value, which is copied to this register; in a result, the register.
    Register(Register),
    /// In a source, a vector whose bits are all ones, or all zeros.
    Splat(bool),
    /// In a source, what this `OperandPattern` or `ComplexPattern` matches. Its operands are its [`Kind::Yielded`] values.
    Complex(Record<'r>),
    /// One of the values of the [`Kind::Complex`] node above it.
    Yielded,
    /// This node of the source.
    Bound(NodeId, Usage),
    /// A fact about the access of this node of the source, as a number.
    Memory(NodeId, Question),
    /// The expression at this index of [`Selection::expressions`](super::Selection::expressions), with its operands as parameters.
    Computed(usize),
    /// What the code of this `SDNodeXForm` makes of its operand.
    Transform(Record<'r>),
    /// An instruction, with an operand for each input slot of its signature. `REG_SEQUENCE` starts with a [`Kind::Class`].
    Instruction(Opcode),
    /// The output in this slot of the instruction that is its operand.
    OutputOf(usize),
    /// A sub-register index.
    SubRegister(SubRegisterIndex),
    /// A register class, in `REG_SEQUENCE` and `COPY_TO_REGCLASS`.
    Class(RegisterClass),
    /// An operand that is left out.
    Absent,
}

impl Kind<'_> {
    /// Whether it is a condition code or a type, which a pattern writes as an operand but an IR keeps in the operation.
    pub(super) fn is_detail(self) -> bool {
        matches!(self, Self::Condition(_) | Self::NamedType(_))
    }
}

/// What a result takes from a node of the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// Its value, in a register.
    Register,
    /// The constant, or the number of the condition code, that it is.
    Immediate,
    /// The block, symbol or stack slot that it is.
    Symbol,
    /// Whichever of those it turns out to be.
    Any,
}

/// A condition on a node of a source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test<'r> {
    /// The constant satisfies the expression at this index of [`Selection::expressions`](super::Selection::expressions).
    /// Its parameters are the value and the width of its type.
    Immediate(usize),
    /// It is the same value as this node.
    SameAs(NodeId),
    /// The condition code is one of these, a bit for each number.
    ConditionIn(u32),
    /// The operation has all of these flags.
    Flags(Flags),
    /// The value fits in so many bits as an unsigned number.
    UnsignedBits(u32),
    /// The value fits in so many bits as a signed number.
    SignedBits(u32),
    /// So many of its highest bits are zero.
    LeadingZeros(u32),
    /// So many of its lowest bits are zero.
    TrailingZeros(u32),
    /// It has exactly so many uses.
    Uses(u32),
    /// The access is aligned to so many bytes.
    Alignment(u32),
    /// Its register bank is one of these, a bit for each.
    Bank(u32),
    /// The question about its access, its address space or its divergence has one of these answers.
    OneOf(Question, Arc<[u64]>),
    /// The `ImmediateCode` of this fragment accepts the constant.
    ImmediateHook(Record<'r>),
    /// The `PredicateCode` of this fragment accepts the node, given these of the fragment's operands.
    NodeHook(Record<'r>, Vec<NodeId>),
}

/// A constant as rules hold it: an integer sign-extended from the width of its type, the bits of a number zero-extended.
pub(super) fn held(value: i64, value_type: ValueType) -> i64 {
    let bits = value_type.bits().clamp(1, 64);
    if value_type.is_float() {
        integer::truncate(value as u128, bits) as i64
    } else {
        integer::signed(value as u128, bits) as i64
    }
}

/// The expressions that rules refer to by index.
pub type Expressions = Vec<Expression>;

impl<'r> Rule<'r> {
    /// Where it is written: for one that a multiclass makes, the outermost `defm`.
    pub fn span(&self) -> Span {
        self.record.instantiations().last().map_or(self.record.span(), |outermost| outermost.span)
    }

    /// What a node is.
    pub fn kind(&self, node: NodeId) -> Kind<'r> {
        self.nodes[node.index()].kind
    }

    /// The type of a node's first result. It is void if there is none, and may be for what is never in a register:
    /// a yielded value, or a constant in a pattern's result.
    pub fn value_type(&self, node: NodeId) -> ValueType {
        self.nodes[node.index()].value_type
    }

    /// A node's operands.
    pub fn operands(&self, node: NodeId) -> &[NodeId] {
        &self.edges[self.edge_range(node)]
    }

    /// The conditions on a node of the source.
    pub fn tests_of(&self, node: NodeId) -> impl Iterator<Item = &Test<'r>> + Clone {
        self.tests.iter().filter(move |(tested, _)| *tested == node).map(|(_, test)| test)
    }

    /// The first name that the source gives a node.
    pub fn name(&self, node: NodeId) -> Option<&'r str> {
        self.names.iter().find(|(_, named)| *named == node).map(|(name, _)| *name)
    }

    /// Whether a node of the source also matches with its first two operands exchanged.
    pub fn is_commutative(&self, node: NodeId) -> bool {
        self.traits(node).is_commutative && self.operands(node).len() >= 2
    }

    /// Whether a chain of three operands that starts at this node of the source also matches in its other groupings.
    pub fn is_associative(&self, node: NodeId) -> bool {
        self.traits(node).is_associative
    }

    /// Whether it is a rewrite rule that applies only where patterns select all of its result.
    pub fn waits_for_patterns(&self) -> bool {
        matches!(self.role, Role::Rewrite(_)) && self.record.get_bit("OnlyIfSelectable") == Some(true)
    }

    /// The index of each expression that the rule tests or computes.
    pub fn expressions(&self) -> impl Iterator<Item = usize> {
        let computed =
            self.nodes.iter().filter_map(|node| if let Kind::Computed(index) = node.kind { Some(index) } else { None });
        self.tests
            .iter()
            .filter_map(|(_, test)| if let Test::Immediate(index) = test { Some(*index) } else { None })
            .chain(computed)
    }

    /// How many nodes there are.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// A node and all below it, each before its operands.
    pub fn subtree(&self, root: NodeId) -> impl Iterator<Item = NodeId> {
        let mut stack: SmallVec<NodeId, 16> = SmallVec::from([root]);
        std::iter::from_fn(move || stack.pop().inspect(|&node| stack.extend(self.operands(node).iter().rev().copied())))
    }

    pub(super) fn edge_range(&self, node: NodeId) -> std::ops::Range<usize> {
        let Node { first_edge, edge_count, .. } = self.nodes[node.index()];
        first_edge as usize..(first_edge + edge_count) as usize
    }

    pub(super) fn traits(&self, node: NodeId) -> Traits {
        self.nodes[node.index()].traits
    }

    pub(super) fn node_ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    /// Whether a node of the source is a constant of any value or of one.
    pub(super) fn is_constant(&self, node: NodeId) -> bool {
        matches!(
            self.kind(node),
            Kind::Constant(_) | Kind::Operation(Operation::CONSTANT | Operation::FLOAT_CONSTANT, _)
        )
    }
}
