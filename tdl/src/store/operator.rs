//! The operators that expressions are built from.

macro_rules! operators {
    ($($(#[$doc:meta])* $form:ident,)* ; $($op:ident $name:literal,)*) => {
        /// What an open value computes from its items.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Op {
            $($(#[$doc])* $form,)*
            $($op,)*
        }

        impl Op {
            pub const ALL: &'static [Op] = &[$(Op::$form,)* $(Op::$op,)*];

            /// The operator that is written `!name`.
            pub fn named(name: &str) -> Option<Op> {
                match name {
                    $($name => Some(Op::$op),)*
                    _ => None,
                }
            }

            /// Its name without the `!`, or nothing for a form that has its own syntax.
            pub fn name(self) -> &'static str {
                match self {
                    $(Op::$op => $name,)*
                    _ => "",
                }
            }
        }
    };
}

operators! {
    /// A template argument, loop variable or `NAME`: its name and its place among the bindings.
    Variable,
    /// A variable of `!foreach`, `!filter`, `!sort` or `!foldl`: its name, its place, and the depth of its operator.
    Local,
    /// A field of the record that is being built: its name.
    Field,
    /// The name of the anonymous def that is being built.
    OwnName,
    /// Bits, the least significant first.
    Bits,
    List,
    Dag,
    /// `value{index}`, as one `bit`.
    Bit,
    /// `record.name`.
    Access,
    /// `list[index]`.
    Element,
    /// `list[indices]`.
    Slice,
    /// The indices `first...last`, in either direction.
    Through,
    /// `Class<arguments>`: the class's number, then one item for each parameter.
    Call,
    ;
    Add "add", And "and", Cast "cast", Con "con", Cond "cond", MakeDag "dag", Div "div", Empty "empty", Eq "eq",
    Exists "exists", Filter "filter", Find "find", Foldl "foldl", Foreach "foreach", Ge "ge", GetDagArg "getdagarg",
    GetDagName "getdagname", GetDagOperator "getdagop", GetDagOpName "getdagopname", Gt "gt", Head "head", If "if",
    Initialized "initialized", Instances "instances", Interleave "interleave", IsA "isa", Le "le",
    ListConcat "listconcat", ListFlatten "listflatten", ListRemove "listremove", ListSplat "listsplat",
    LogTwo "logtwo", Lt "lt", Match "match", Mul "mul", Ne "ne", Not "not", Or "or", Range "range", Repr "repr",
    SetDagArg "setdagarg", SetDagName "setdagname", SetDagOperator "setdagop", SetDagOpName "setdagopname", Shl "shl",
    Size "size", Sort "sort", Sra "sra", Srl "srl", StrConcat "strconcat", Sub "sub", Subst "subst", Substr "substr",
    Switch "switch", Tail "tail", ToLower "tolower", ToUpper "toupper", Xor "xor",
}

impl Op {
    /// The operand indices of the variables that it binds in its last operand. The range is empty for most operators.
    #[inline(always)]
    pub fn get_bound_variables(self) -> std::ops::Range<usize> {
        match self {
            Op::Foreach | Op::Filter | Op::Sort => 0..1,
            Op::Foldl => 2..4,
            _ => 0..0,
        }
    }

    /// Whether it takes two operands and gives a number, a bit or an element of a list.
    #[inline(always)]
    pub fn is_scalar(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Mul | Div | And | Or | Xor | Shl | Sra | Srl | Eq | Ne | Lt | Le | Gt | Ge | Element)
    }
}
