//! Parses and validates the values of the function attributes that [`properties`](super::properties) lists as honoured.

use tdl_defs::amdgpu::TARGET;

use super::chip::Chip;
use crate::error::{Error, Result};
use crate::ir::{DenormalKind, Global};

/// Features of `"target-features"` that only permit instructions or optimisations, beside `*-inst`, `*-insts` and `atomic-*`.
const FEATURES_WITHOUT_EFFECT: &str = "dpp dpp8 vop3p gws fp64 s-memrealtime flat-address-space flat-for-global \
    load-store-opt promote-alloca enable-ds128 enable-prt-strict-null unaligned-access-mode unaligned-buffer-access \
    unaligned-scratch-access unaligned-ds-access relaxed-buffer-oob-mode max-private-element-size-4 fast-fmaf \
    fp32-denormals fp64-denormals fp64-fp16-denormals code-object-v3";

/// The integers of an attribute, separated by commas: decimal, or hexadecimal after `0x`. `None` if `text` has anything else.
fn parse_integers(text: &str) -> Option<Vec<u32>> {
    let parse = |number: &str| match number.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => number.parse().ok(),
    };
    text.split(',').map(str::trim).map(parse).collect()
}

/// The integers of the attribute `name`, which [`check_function`] has validated. There are none if `global` lacks it.
pub(super) fn get_integers(global: &Global, name: &str) -> Vec<u32> {
    global.attributes.get(name).and_then(parse_integers).unwrap_or_default()
}

/// The first of those integers.
pub(super) fn get_integer(global: &Global, name: &str) -> Option<u32> {
    get_integers(global, name).first().copied()
}

/// Each name in a list of features such as `+a,-b`, and whether it is enabled.
pub(super) fn parse_features(list: &str) -> impl DoubleEndedIterator<Item = (&str, bool)> {
    let features = list.split(',').map(str::trim).filter(|feature| !feature.is_empty());
    features.map(|feature| (feature.trim_start_matches(['+', '-']), !feature.starts_with('-')))
}

/// Whether the last mention of `name` in a list of features enables it.
pub(super) fn find_feature(list: &str, name: &str) -> Option<bool> {
    parse_features(list).rfind(|feature| feature.0 == name).map(|feature| feature.1)
}

/// Rejects an attribute whose value is malformed, or asks of a definition what `chip` cannot do.
pub(super) fn check_function(chip: &Chip, global: &Global, is_defined: bool) -> Result<()> {
    for (name, value) in global.attributes.iter() {
        let has_count = |counts: std::ops::RangeInclusive<usize>| {
            parse_integers(value).is_some_and(|it| counts.contains(&it.len()))
        };
        let expected = match name {
            "amdgpu-ieee" | "amdgpu-dx10-clamp" if !matches!(value, "true" | "false") => "`true` or `false`",
            "uniform-work-group-size" if !matches!(value, "" | "true" | "false") => "`true` or `false`",
            "amdgpu-flat-work-group-size" if !has_count(2..=2) => "two integers",
            "amdgpu-max-num-workgroups" if !has_count(3..=3) => "three integers",
            "amdgpu-waves-per-eu" | "amdgpu-lds-size" if !has_count(1..=2) => "one or two integers",
            "amdgpu-num-sgpr"
            | "amdgpu-num-vgpr"
            | "amdgpu-implicitarg-num-bytes"
            | "amdgpu-32bit-address-high-bits"
            | "InitialPSInputAddr"
                if !has_count(1..=1) =>
            {
                "an integer"
            }
            _ => continue,
        };
        let location = global.attributes.find(name).map_or(global.location, |attribute| attribute.location);
        return Err(Error::at(location, format!("`\"{name}\"` must be {expected}, not `{value}`")));
    }
    if !is_defined {
        return Ok(());
    }
    let modes = global.denormal_modes;
    if modes.float.input == DenormalKind::PositiveZero || modes.default.input == DenormalKind::PositiveZero {
        return Err(Error::unsupported(
            global.location,
            "the denormal mode `positive-zero` for operands, which the hardware lacks,",
        ));
    }
    let Some(features) = global.attributes.find("target-features") else { return Ok(()) };
    match parse_features(&features.value).find_map(|(name, is_enabled)| find_feature_conflict(chip, name, is_enabled)) {
        Some(conflict) => Err(Error::unsupported(features.location, conflict)),
        None => Ok(()),
    }
}

/// Describes why a function cannot be compiled with the feature `name` enabled or disabled.
fn find_feature_conflict(chip: &Chip, name: &str, is_enabled: bool) -> Option<String> {
    let spell = || format!("`{}{name}` in `\"target-features\"`", if is_enabled { '+' } else { '-' });
    let is_compatible = match name {
        "wavefrontsize32" | "wavefrontsize64" if is_enabled && name.ends_with("32") != (chip.lanes == 32) => {
            return Some(format!("{}, another wave size than that of `-mcpu` and `-mattr`,", spell()));
        }
        "xnack" | "sramecc" if chip.settings().any(|setting| setting.0 == name && setting.2 == Some(!is_enabled)) => {
            return Some(format!("{}, the opposite of `-mattr`,", spell()));
        }
        "wavefrontsize32" | "wavefrontsize64" | "xnack" | "sramecc" | "cumode" | "trap-handler" => true,
        _ if name.ends_with("-insts") || name.ends_with("-inst") || name.starts_with("atomic-") => true,
        _ if FEATURES_WITHOUT_EFFECT.split(' ').any(|known| known == name) => true,
        // A feature that the description lacks is disabled.
        _ => TARGET.features().any(|(feature, known)| known == name && chip.subtarget.has(feature)) == is_enabled,
    };
    (!is_compatible).then(spell)
}
