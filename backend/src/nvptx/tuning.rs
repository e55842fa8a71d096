//! The directives that tune a kernel, from its attributes and annotations.

use std::fmt::Write;

use tdl_defs::nvptx::{features, predicates};
use tdl_runtime::Subtarget;

use crate::error::{Error, Result};
use crate::ir::Global;

/// Writes each directive of a kernel on a new line. Other functions have none.
pub(super) fn write(text: &mut String, subtarget: &Subtarget, function: &Global) -> Result<()> {
    let is_kernel = function.prototype().is_some_and(|prototype| prototype.is_kernel);
    let blocks_are_clusters = function.attributes.find("nvvm.blocksareclusters");
    if !is_kernel && blocks_are_clusters.is_none() {
        return Ok(());
    }
    let (block_size, block_limit) = read_size_and_limit(function, &BLOCK_SIZE, &BLOCK_LIMIT)?;
    let (cluster_size, cluster_limit) = read_size_and_limit(function, &CLUSTER_SIZE, &CLUSTER_LIMIT)?;
    // A cluster of size zero gets its size at launch.
    let fixed_cluster_size = if cluster_size.contains(&0) { &[][..] } else { &cluster_size };
    if let Some(attribute) = blocks_are_clusters {
        let requirements = [
            (is_kernel, "a kernel"),
            (!block_size.is_empty(), "`nvvm.reqntid`"),
            (!fixed_cluster_size.is_empty(), "a nonzero `nvvm.cluster_dim`"),
            (subtarget.satisfies(predicates::HAS_CLUSTERS) && subtarget.has(features::PTX90), "sm_90 and PTX 9.0"),
        ];
        if let Some((_, requirement)) = requirements.iter().find(|(is_met, _)| !is_met) {
            return Err(Error::at(attribute.location, format!("`{}` requires {requirement}", attribute.name)));
        }
    }

    BLOCK_LIMIT.write(text, &block_limit);
    BLOCK_SIZE.write(text, &block_size);
    for tuning in &RESOURCE_HINTS {
        tuning.write(text, &tuning.read_numbers(function)?);
    }
    // Without clusters no instruction can observe their size.
    if subtarget.satisfies(predicates::HAS_CLUSTERS) {
        if !cluster_size.is_empty() && blocks_are_clusters.is_none() {
            text.push_str("\n.explicitcluster");
        }
        CLUSTER_SIZE.write(text, fixed_cluster_size);
        CLUSTER_LIMIT.write(text, &cluster_limit);
        text.push_str(if blocks_are_clusters.is_some() { "\n.blocksareclusters" } else { "" });
    }
    Ok(())
}

/// A required size, and a limit on its product. PTX forbids both directives together, so a size that meets the limit replaces it.
fn read_size_and_limit(kernel: &Global, size: &Tuning, limit: &Tuning) -> Result<(Vec<u32>, Vec<u32>)> {
    let (sizes, limits) = (size.read_numbers(kernel)?, limit.read_numbers(kernel)?);
    let multiply = |numbers: &[u32]| numbers.iter().map(|&number| u128::from(number)).product::<u128>();
    if sizes.is_empty() || sizes.contains(&0) {
        Ok((sizes, limits))
    } else if limits.is_empty() || multiply(&sizes) <= multiply(&limits) {
        Ok((sizes, Vec::new()))
    } else {
        Err(Error::at(kernel.location, format!("`{}` exceeds `{}`", size.attribute, limit.attribute)))
    }
}

/// A directive that tunes a kernel.
struct Tuning {
    directive: &'static str,
    /// The function attribute that gives its numbers.
    attribute: &'static str,
    /// The older annotations that do so, with `x`, `y` or `z` after the first if there may be three numbers.
    annotations: &'static [&'static str],
    max_count: usize,
}

impl Tuning {
    const fn new(
        directive: &'static str,
        attribute: &'static str,
        annotations: &'static [&'static str],
        max_count: usize,
    ) -> Self {
        Self { directive, attribute, annotations, max_count }
    }

    /// What a kernel states. An axis that the annotations leave out before a stated one is 1.
    fn read_numbers(&self, kernel: &Global) -> Result<Vec<u32>> {
        let attributes = &kernel.attributes;
        let list = [&self.attribute].into_iter().chain(self.annotations).find_map(|name| attributes.find(name));
        let axes = ["x", "y", "z"].map(|axis| attributes.find(&format!("{}{axis}", self.annotations[0])));
        let Some(first) = list.or_else(|| axes.into_iter().flatten().next()) else { return Ok(Vec::new()) };
        let mut texts: Vec<_> = match list {
            Some(list) => list.value.split(',').map(Some).collect(),
            None => axes.map(|axis| Some(axis?.value.as_str())).into(),
        };
        while texts.pop_if(|text| text.is_none()).is_some() {}
        let numbers: Option<Vec<u32>> = texts.iter().map(|text| text.unwrap_or("1").trim().parse().ok()).collect();
        let has_valid_zeros = |numbers: &[u32]| {
            !numbers.contains(&0)
                || (self.directive == CLUSTER_SIZE.directive && numbers.iter().all(|&number| number == 0))
        };
        numbers.filter(|numbers| numbers.len() <= self.max_count && has_valid_zeros(numbers)).ok_or_else(|| {
            let expected =
                if self.max_count == 1 { "be a positive number" } else { "list numbers above zero, three at most" };
            Error::at(first.location, format!("`{}` must {expected}", first.name))
        })
    }

    fn write(&self, text: &mut String, numbers: &[u32]) {
        for (index, number) in numbers.iter().enumerate() {
            let _ = if index == 0 { write!(text, "\n{} {number}", self.directive) } else { write!(text, ", {number}") };
        }
    }
}

const BLOCK_SIZE: Tuning = Tuning::new(".reqntid", "nvvm.reqntid", &["reqntid"], 3);
const BLOCK_LIMIT: Tuning = Tuning::new(".maxntid", "nvvm.maxntid", &["maxntid"], 3);
const CLUSTER_SIZE: Tuning = Tuning::new(".reqnctapercluster", "nvvm.cluster_dim", &["cluster_dim_"], 3);
const CLUSTER_LIMIT: Tuning =
    Tuning::new(".maxclusterrank", "nvvm.maxclusterrank", &["maxclusterrank", "cluster_max_blocks"], 1);
const RESOURCE_HINTS: [Tuning; 2] = [
    Tuning::new(".minnctapersm", "nvvm.minctasm", &["minctasm"], 1),
    Tuning::new(".maxnreg", "nvvm.maxnreg", &["maxnreg"], 1),
];
