//! Sets of types as bit sets, in each hardware mode, and the relations that type profiles put between them.

use std::cell::OnceCell;
use std::ops::{BitAnd, BitOr};

use rustc_hash::FxHashMap;
use tdl_runtime::ValueType;

use crate::diagnostic::Diagnostic;
use crate::model::{Model, defs_in};
use crate::records::Record;

const WORDS: usize = 6;
/// The most types in a description that has patterns.
const MAX_TYPES: usize = WORDS * 64;

/// Some of the types of a [`Universe`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct TypeSet([u64; WORDS]);

impl TypeSet {
    pub fn single(index: usize) -> Self {
        let mut set = Self::default();
        set.0[index / 64] = 1 << (index % 64);
        set
    }

    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |outside, (word, other)| outside | word & !other) == 0
    }

    pub fn first(self) -> Option<usize> {
        self.0.iter().position(|&word| word != 0).map(|word| word * 64 + self.0[word].trailing_zeros() as usize)
    }

    /// The set of only the first member.
    pub fn first_alone(self) -> Self {
        self.first().map_or(self, Self::single)
    }

    /// The one member, if there is exactly one.
    pub fn only(self) -> Option<usize> {
        self.first().filter(|&first| self.is_within(Self::single(first)))
    }

    pub fn members(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || self.first().inspect(|index| self.0[index / 64] &= self.0[index / 64] - 1))
    }
}

impl BitAnd for TypeSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for TypeSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// How the types of two values must relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Narrower,
    NarrowerLanes,
    HalfOf,
    SameLanes,
    SameSize,
    ElementOf,
    PartOf,
}

impl Relation {
    const COUNT: usize = Self::PartOf as usize + 1;

    pub fn phrase(self) -> &'static str {
        match self {
            Self::Narrower | Self::NarrowerLanes => "be narrower than",
            Self::HalfOf => "be half as wide as",
            Self::SameLanes => "have as many lanes as",
            Self::SameSize => "be as wide as",
            Self::ElementOf => "have the type of a lane of",
            Self::PartOf => "be a shorter vector with the lanes of",
        }
    }

    /// Each type comes with its size, since an opaque one does not know it.
    fn holds(self, (left, left_size): (ValueType, i64), (right, right_size): (ValueType, i64)) -> bool {
        let same_family = (left.is_integer() && right.is_integer()) || (left.is_float() && right.is_float());
        let same_form = (left.is_vector(), left.is_scalable()) == (right.is_vector(), right.is_scalable());
        match self {
            Self::Narrower => {
                same_family && same_form && (left.element_bits(), left_size) < (right.element_bits(), right_size)
            }
            Self::NarrowerLanes => same_family && left.element_bits() < right.element_bits(),
            Self::HalfOf => left_size * 2 == right_size,
            Self::SameLanes => same_form && left.lanes() == right.lanes(),
            Self::SameSize => left_size == right_size && left.is_scalable() == right.is_scalable(),
            Self::ElementOf => right.is_vector() && left == right.element(),
            Self::PartOf => {
                left.is_vector() && same_form && left.element() == right.element() && left.lanes() < right.lanes()
            }
        }
    }
}

/// The types that something allows, in each hardware mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowed(u32);

impl Allowed {
    pub const ANY: Self = Self(0);
    pub const INTEGER: Self = Self(1);
    pub const FLOAT: Self = Self(2);
    pub const VECTOR: Self = Self(3);
    /// A scalar integer. In LLVM's descriptions it may stay open, and is then whatever a pointer is.
    pub const POINTER: Self = Self(4);
    /// No value.
    pub const VOID: Self = Self(5);
    /// The same as [`POINTER`](Self::POINTER), or a CHERI capability.
    pub const ADDRESS: Self = Self(6);
    /// A CHERI capability.
    const CAPABILITY: Self = Self(7);
}

/// Every type of a description, numbered.
pub struct Universe<'m, 'r> {
    model: &'m Model<'r>,
    /// Each type with its size. Void is the first.
    types: Vec<(ValueType, i64)>,
    numbers: FxHashMap<ValueType, usize>,
    /// For each [`Allowed`], a set for each mode; just one if they are equal.
    allowed: Vec<Vec<TypeSet>>,
    known: FxHashMap<Vec<TypeSet>, Allowed>,
    /// The types that some register class holds.
    pub legal: Allowed,
    /// For each relation and type, the types that may stand to its right, and those that may stand to its left.
    partners: [OnceCell<Vec<[TypeSet; 2]>>; Relation::COUNT],
}

impl<'m, 'r> Universe<'m, 'r> {
    pub fn new(model: &'m Model<'r>) -> Result<Self, Diagnostic> {
        let real =
            model.types.all.iter().filter(|(found, record)| overloaded(*record).is_none() && *found != ValueType::VOID);
        let sized = real.map(|&(found, record)| (found, record.get_int("Size").unwrap_or(0).max(found.bits().into())));
        let types: Vec<_> = [(ValueType::VOID, 0)].into_iter().chain(sized).collect();
        if types.len() > MAX_TYPES {
            return Err(model
                .target
                .error(format!("patterns can tell apart {MAX_TYPES} value types, and there are more")));
        }
        let numbers = types.iter().enumerate().map(|(number, &(value_type, _))| (value_type, number)).collect();
        let (allowed, known, partners) = Default::default();
        let mut universe = Self { model, types, numbers, allowed, known, legal: Allowed::ANY, partners };
        let families: [fn(ValueType) -> bool; 6] = [
            |found| found != ValueType::VOID,
            ValueType::is_integer,
            ValueType::is_float,
            ValueType::is_vector,
            |found| found.is_integer() && !found.is_vector(),
            |found| found == ValueType::VOID,
        ];
        universe.allowed = families.into_iter().map(|belongs| vec![universe.filter(belongs)]).collect();
        let is_capability =
            |found| model.types.record(found).is_some_and(|it| it.get_bit("isCheriCapability") == Some(true));
        let capabilities = universe.filter(is_capability);
        universe.allowed.extend([vec![universe.set(Allowed::POINTER, 0) | capabilities], vec![capabilities]]);
        universe.legal =
            universe.any_of(model.registers.classes.iter().flat_map(|class| defs_in(class.record, "RegTypes")));
        Ok(universe)
    }

    /// What a `ValueType` record allows.
    pub fn of_type(&mut self, record: Record<'r>) -> Allowed {
        overloaded(record).unwrap_or_else(|| self.any_of([record]))
    }

    /// What any of these `ValueType` records allows.
    pub fn any_of(&mut self, records: impl IntoIterator<Item = Record<'r>>) -> Allowed {
        let records: Vec<_> = records.into_iter().collect();
        self.collect_by_mode(|_| records.iter().copied())
    }

    /// What the `ValueType` records allow that `list_types` gives for each hardware mode.
    pub fn collect_by_mode<I: Iterator<Item = Record<'r>>>(
        &mut self,
        list_types: impl Fn(Option<Record<'r>>) -> I,
    ) -> Allowed {
        let modes = (0..=self.model.modes.all.len()).map(|mode| self.model.modes.get_record(mode));
        let collect = |mode| list_types(mode).fold(TypeSet::default(), |set, record| set | self.in_mode(record, mode));
        let mut sets: Vec<_> = modes.map(collect).collect();
        if sets.iter().all(|&set| set == sets[0]) {
            sets.truncate(1);
        }
        self.intern(sets)
    }

    /// The vectors whose lanes have the type that `element` stands for.
    pub fn vectors_of(&mut self, element: Record<'r>) -> Allowed {
        let elements = self.of_type(element);
        let sets = self.allowed[elements.0 as usize].iter().map(|&set| self.partners(Relation::ElementOf, set, false));
        self.intern(sets.collect())
    }

    /// The types for which `belongs` holds.
    pub fn such_that(&mut self, belongs: impl Fn(ValueType) -> bool) -> Allowed {
        self.intern(vec![self.filter(belongs)])
    }

    pub fn set(&self, allowed: Allowed, mode: usize) -> TypeSet {
        let sets = &self.allowed[allowed.0 as usize];
        *sets.get(mode).unwrap_or(&sets[0])
    }

    /// The types that are allowed in at least one mode.
    pub fn collect_all_modes(&self, allowed: Allowed) -> TypeSet {
        self.allowed[allowed.0 as usize].iter().fold(TypeSet::default(), |all, &set| all | set)
    }

    pub fn varies(&self, allowed: Allowed) -> bool {
        self.allowed[allowed.0 as usize].len() > 1
    }

    pub fn value_type(&self, number: usize) -> ValueType {
        self.types[number].0
    }

    /// The types that have a partner in `others`, which stand on the right if `others_are_right`.
    pub fn partners(&self, relation: Relation, others: TypeSet, others_are_right: bool) -> TypeSet {
        let table = self.partners[relation as usize].get_or_init(|| {
            let mut table = vec![[TypeSet::default(); 2]; self.types.len()];
            for (left, &left_type) in self.types.iter().enumerate() {
                for (right, _) in self.types.iter().enumerate().filter(|&(_, &right)| relation.holds(left_type, right))
                {
                    table[left][0] = table[left][0] | TypeSet::single(right);
                    table[right][1] = table[right][1] | TypeSet::single(left);
                }
            }
            table
        });
        others.members().fold(TypeSet::default(), |all, other| all | table[other][usize::from(others_are_right)])
    }

    /// A set in words: "`i32`", "`i32` or `f32`", "an integer".
    pub fn describe(&self, set: TypeSet) -> String {
        const SHOWN: usize = 6;
        let families =
            ["a value", "an integer", "a floating-point number", "a vector", "an address", "without a value"];
        if let Some((family, _)) = families.iter().zip(&self.allowed).find(|(_, sets)| sets[0] == set) {
            return (*family).into();
        }
        let mut names: Vec<_> =
            set.members().map(|number| format!("`{}`", self.model.types.name(self.value_type(number)))).collect();
        if names.len() > SHOWN {
            names[SHOWN - 1] = format!("one of {} others", names.len() - SHOWN + 1);
            names.truncate(SHOWN);
        }
        match names.split_last() {
            Some((last, [])) => last.clone(),
            Some((last, others)) => format!("{} or {last}", others.join(", ")),
            None => "of no type".into(),
        }
    }

    fn filter(&self, belongs: impl Fn(ValueType) -> bool) -> TypeSet {
        let members = self.types.iter().enumerate().filter(|(_, (value_type, _))| belongs(*value_type));
        members.fold(TypeSet::default(), |set, (number, _)| set | TypeSet::single(number))
    }

    fn in_mode(&self, record: Record<'r>, mode: Option<Record<'r>>) -> TypeSet {
        if let Some(family) = overloaded(record) {
            return self.set(family, 0);
        }
        let number = self.model.types.get_in_mode(record, mode).and_then(|value_type| self.numbers.get(&value_type));
        number.map_or_else(TypeSet::default, |&number| TypeSet::single(number))
    }

    fn intern(&mut self, sets: Vec<TypeSet>) -> Allowed {
        *self.known.entry(sets).or_insert_with_key(|sets| {
            self.allowed.push(sets.clone());
            Allowed(self.allowed.len() as u32 - 1)
        })
    }
}

/// The family that a placeholder type stands for.
fn overloaded(record: Record<'_>) -> Option<Allowed> {
    match record.name() {
        "Any" => Some(Allowed::ANY),
        "iAny" => Some(Allowed::INTEGER),
        "fAny" => Some(Allowed::FLOAT),
        "vAny" => Some(Allowed::VECTOR),
        "iPTR" | "iPTRAny" => Some(Allowed::POINTER),
        "pAny" => Some(Allowed::ADDRESS),
        "cPTR" => Some(Allowed::CAPABILITY),
        _ => None,
    }
}
