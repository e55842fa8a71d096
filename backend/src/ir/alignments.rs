//! The alignments of types, as the entries of a data layout give them.

use tdl_runtime::ValueType;

/// The alignments of a type, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    /// What determines sizes and offsets, and what an access without `align` may assume.
    pub abi: u32,
    /// What a variable or a stack slot without `align` gets.
    pub preferred: u32,
}

impl Alignment {
    /// An alignment that is also the preferred one.
    pub const fn new(bytes: u32) -> Self {
        Self { abi: bytes, preferred: bytes }
    }
}

/// Alignments by a key, which is a size in bits or an address space.
#[derive(Clone, Debug, Default)]
pub struct AlignmentTable(Vec<(u32, Alignment)>);

impl AlignmentTable {
    /// Adds or replaces the entry for `key`.
    pub fn insert(&mut self, key: u32, alignment: Alignment) {
        match self.0.binary_search_by_key(&key, |entry| entry.0) {
            Ok(index) => self.0[index].1 = alignment,
            Err(index) => self.0.insert(index, (key, alignment)),
        }
    }

    fn get(&self, key: u32) -> Option<Alignment> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }
}

/// The alignments of all types. One that no entry covers is aligned to its size, rounded up to a power of two.
#[derive(Clone, Debug)]
pub struct Alignments {
    /// By width. An integer has the alignment of the next width that is listed, or else that of the widest.
    pub integers: AlignmentTable,
    /// By width.
    pub floats: AlignmentTable,
    /// By the size of the whole vector.
    pub vectors: AlignmentTable,
    /// By address space.
    pub pointers: AlignmentTable,
    /// The least alignment of a structure that is not packed.
    pub structure: Alignment,
    /// Whether a vector without an entry has the alignment of its element.
    pub has_element_aligned_vectors: bool,
}

impl Alignments {
    /// Natural alignments, except that no integer is aligned to more than `integer_limit` bytes.
    pub fn new(integer_limit: u32) -> Self {
        let integers = (0..=integer_limit.ilog2()).map(|power| (8 << power, Alignment::new(1 << power)));
        let (floats, vectors, pointers, has_element_aligned_vectors) = Default::default();
        let (integers, structure) = (AlignmentTable(integers.collect()), Alignment { abi: 1, preferred: 8 });
        Self { integers, floats, vectors, pointers, structure, has_element_aligned_vectors }
    }

    /// The alignments of a scalar or vector type.
    pub fn get(&self, ty: ValueType) -> Alignment {
        let bits = ty.bits();
        let listed = if ty.is_vector() {
            self.vectors.get(bits).or_else(|| self.has_element_aligned_vectors.then(|| self.get(ty.element())))
        } else if let Some(space) = ty.address_space() {
            self.pointers.get(space)
        } else if ty.is_integer() {
            let entries = &self.integers.0;
            entries.iter().find(|entry| entry.0 >= bits).or(entries.last()).map(|entry| entry.1)
        } else {
            self.floats.get(bits)
        };
        listed.unwrap_or_else(|| Alignment::new(bits.div_ceil(8).next_power_of_two()))
    }
}
