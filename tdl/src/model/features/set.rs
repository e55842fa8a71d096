//! Sets of features, stored as ranges of indices, so that a chain of implications takes constant space for each link.

use std::ops::Range;

use tdl_runtime::Feature;

/// Sorted ranges that neither overlap nor touch.
#[derive(Clone, Debug, Default)]
pub struct FeatureSet(Vec<Range<u32>>);

impl FeatureSet {
    /// The union of `ranges`, which may overlap and be in any order.
    pub(super) fn from_ranges(mut ranges: Vec<Range<u32>>) -> Self {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_adjacent = next.start <= last.end;
            last.end = if is_adjacent { last.end.max(next.end) } else { last.end };
            is_adjacent
        });
        ranges.shrink_to_fit();
        Self(ranges)
    }

    pub(super) fn get_ranges(&self) -> &[Range<u32>] {
        &self.0
    }

    /// Whether `feature` is a member.
    pub fn contains(&self, feature: Feature) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= feature.0)).is_some_and(|range| range.start <= feature.0)
    }

    /// The members, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = Feature> {
        self.0.iter().cloned().flatten().map(Feature)
    }
}
