//! The hash table behind the interners. It holds only hashes and ids; the keys live in the interner's own arena.

/// An open-addressed table from a hash to the ids that have it, with linear probing.
///
/// Probing reads only `tags`, which is small enough to stay in the processor's cache, until a tag matches.
pub(super) struct Index {
    /// For each slot, seven bits of its hash, or [`EMPTY_TAG`].
    tags: Vec<u8>,
    /// For each slot in use, the hash and the id.
    entries: Vec<(u32, u32)>,
    used: usize,
}

/// Not zero: the system maps zeros lazily, and a page that is read before it is written then faults twice.
const EMPTY_TAG: u8 = u8::MAX;

impl Default for Index {
    fn default() -> Index {
        Index::with_slots(256)
    }
}

impl Index {
    fn with_slots(slot_count: usize) -> Index {
        Index { tags: vec![EMPTY_TAG; slot_count], entries: vec![(0, 0); slot_count], used: 0 }
    }

    /// The id with this hash that `matches` accepts, or else the slot for [`Index::insert`].
    #[inline(always)]
    pub fn find(&self, hash: u32, matches: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let (mask, tag) = (self.tags.len() - 1, compute_tag(hash));
        let mut slot = hash as usize & mask;
        while self.tags[slot] != EMPTY_TAG {
            if self.tags[slot] == tag && self.entries[slot].0 == hash && matches(self.entries[slot].1) {
                return Ok(self.entries[slot].1);
            }
            slot = (slot + 1) & mask;
        }
        Err(slot)
    }

    #[inline]
    pub fn insert(&mut self, slot: usize, hash: u32, id: u32) {
        (self.tags[slot], self.entries[slot]) = (compute_tag(hash), (hash, id));
        self.used += 1;
        if self.used * 3 > self.tags.len() * 2 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        // A small table grows in big steps, which saves rehashing and wastes little.
        let larger = Index::with_slots(self.tags.len() * if self.tags.len() < 1 << 18 { 4 } else { 2 });
        let smaller = std::mem::replace(self, larger);
        for (tag, (hash, id)) in smaller.tags.into_iter().zip(smaller.entries) {
            if tag != EMPTY_TAG
                && let Err(slot) = self.find(hash, |_| false)
            {
                self.insert(slot, hash, id);
            }
        }
    }
}

#[inline(always)]
fn compute_tag(hash: u32) -> u8 {
    (hash.wrapping_mul(0x9e37_79b9) >> 25) as u8
}

/// Stirs one more word into a hash.
#[inline(always)]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word) as u128 * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}
