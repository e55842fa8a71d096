//! What records share: the names and types of their fields, and their ancestors.

use super::{Symbol, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClassId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LayoutId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LineageId(pub u32);

/// The declaration of one field.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FieldInfo {
    pub name: Symbol,
    pub ty: Ty,
    /// Declared with `field`, which lets its value stay unresolved.
    pub may_stay_open: bool,
}

/// The fields of a record, in the order of their slots.
pub(crate) struct Layout {
    pub fields: Vec<FieldInfo>,
    /// An open-addressed table of names, each with one more than its slot.
    table: Vec<(Symbol, u32)>,
}

impl Layout {
    pub fn new(fields: Vec<FieldInfo>) -> Layout {
        let mut table = vec![(Symbol(u32::MAX), 0); (fields.len() * 3 / 2 + 1).next_power_of_two()];
        let mask = table.len() - 1;
        for (slot, field) in fields.iter().enumerate() {
            let mut place = spread(field.name) & mask;
            while table[place].1 != 0 {
                place = (place + 1) & mask;
            }
            table[place] = (field.name, slot as u32 + 1);
        }
        Layout { fields, table }
    }

    #[inline(always)]
    pub fn slot(&self, name: Symbol) -> Option<usize> {
        let mask = self.table.len() - 1;
        let mut place = spread(name) & mask;
        loop {
            let (found, slot) = self.table[place];
            if slot == 0 {
                return None;
            }
            if found.0 == name.0 {
                return Some(slot as usize - 1);
            }
            place = (place + 1) & mask;
        }
    }
}

#[inline(always)]
fn spread(name: Symbol) -> usize {
    ((name.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}

/// One list of parents, and what follows from it.
pub(crate) struct Lineage {
    pub parents: Vec<ClassId>,
    /// The lineage that each parent had when it was named.
    pub inherited: Vec<LineageId>,
    /// Every class above, each after its own ancestors.
    pub ancestors: Vec<ClassId>,
    /// The number of ancestors, counting one as often as it is reached.
    pub paths: usize,
    /// The type of a def with these parents.
    pub ty: Ty,
}
