//! The `.args` of a kernel's metadata: its explicit arguments with their OpenCL properties, and then the hidden ones.

use tdl_defs::amdgpu::features;

use super::Resources;
use super::document::{Map, Node};
use super::metadata::make_operand_error;
use crate::amdgpu::attributes::get_integer;
use crate::amdgpu::chip::Chip;
use crate::amdgpu::code_object::{CodeObjectVersion, HIDDEN_QUEUE_POINTER, Presence};
use crate::amdgpu::inputs::Input;
use crate::amdgpu::kernel_arguments::KernelArguments;
use crate::amdgpu::role::Declaration;
use crate::amdgpu::{printf, space};
use crate::error::Result;
use crate::ir::Module;

/// OpenCL's image types, without `image` and `_t`.
const IMAGE_SHAPES: &str = "1d 1d_array 1d_buffer 2d 2d_array 2d_array_depth 2d_array_msaa 2d_array_msaa_depth 2d_depth 2d_msaa 2d_msaa_depth 3d";

/// The bytes of a kernel's hidden arguments. There are none unless the kernel reads them or states their size.
fn compute_hidden_size(chip: &Chip, module: &Module, kernel: Declaration<'_>, resources: &Resources) -> u64 {
    let (version, stated_size) =
        (CodeObjectVersion::of(module), get_integer(kernel.global, "amdgpu-implicitarg-num-bytes").map(u64::from));
    if !resources.inputs.contains(Input::HiddenArguments) {
        return stated_size
            .filter(|_| kernel.global.attributes.get("amdgpu-no-implicitarg-ptr").is_none())
            .unwrap_or(0);
    }
    // The compiler's own code may read the apertures and the queue, whatever the attribute says.
    let reads_queue = version >= CodeObjectVersion::V5 && !chip.subtarget.has(features::HAS_DOORBELL_ID);
    stated_size.unwrap_or(version.get_hidden_arguments().1).max(if reads_queue { HIDDEN_QUEUE_POINTER + 8 } else { 0 })
}

/// The bytes of all of a kernel's arguments.
pub(super) fn compute_segment_size(
    chip: &Chip,
    module: &Module,
    kernel: Declaration<'_>,
    resources: &Resources,
) -> u64 {
    let layout = KernelArguments::new(&module.layout, kernel.signature);
    match compute_hidden_size(chip, module, kernel, resources) {
        0 => layout.size.next_multiple_of(4),
        hidden_size => (layout.hidden_offset() + hidden_size).next_multiple_of(4),
    }
}

pub(super) fn describe_arguments(
    chip: &Chip,
    module: &Module,
    kernel: Declaration<'_>,
    resources: &Resources,
) -> Result<Vec<Node>> {
    let layout = KernelArguments::new(&module.layout, kernel.signature);
    let explicit = layout
        .places
        .iter()
        .enumerate()
        .map(|(index, &(offset, size))| describe_explicit_argument(kernel, index, offset, size));
    let mut arguments = explicit.collect::<Result<Vec<_>>>()?;
    let lacks_attribute = |name| kernel.global.attributes.get(name).is_none();
    let (hidden_size, mut end) = (compute_hidden_size(chip, module, kernel, resources), 0);
    for &(offset, size, kind, presence) in CodeObjectVersion::of(module).get_hidden_arguments().0 {
        let is_present = match presence {
            Presence::Always => true,
            Presence::Unless(attribute) => lacks_attribute(attribute),
            Presence::WithPrintf => module.named_metadata.get(printf::FORMATS).is_some(),
            Presence::WithoutApertureRegisters => !chip.subtarget.has(features::HAS_APERTURE_REGISTERS),
            Presence::WithQueue => {
                !chip.subtarget.has(features::HAS_DOORBELL_ID) || lacks_attribute("amdgpu-no-queue-ptr")
            }
        };
        if is_present && offset >= end && offset + size <= hidden_size {
            arguments.push(Node::Map(make_argument(layout.hidden_offset() + offset, size, format!("hidden_{kind}"))));
            end = offset + size;
        }
    }
    Ok(arguments)
}

fn make_argument(offset: u64, size: u64, value_kind: String) -> Map {
    Map::from([
        (".offset", Node::Number(offset)),
        (".size", Node::Number(size)),
        (".value_kind", Node::Text(value_kind)),
    ])
}

/// The string for the parameter `index` in the kernel's attachment `name`, if there is one.
fn find_argument_string<'m>(kernel: Declaration<'m>, name: &str, index: usize) -> Result<Option<&'m str>> {
    let Some(node) = kernel.global.metadata.get(name) else { return Ok(None) };
    node.operands
        .get(index)
        .map(|operand| operand.as_str().ok_or_else(|| make_operand_error(node, name, "strings")))
        .transpose()
}

fn describe_explicit_argument(kernel: Declaration<'_>, index: usize, offset: u64, size: u64) -> Result<Node> {
    let parameter = &kernel.signature.parameters[index];
    let get_string = |name| find_argument_string(kernel, name, index).map(Option::unwrap_or_default);
    let (qualifiers, base_type) = (get_string("kernel_arg_type_qual")?, get_string("kernel_arg_base_type")?);
    let has_qualifier = |name| qualifiers.split(' ').any(|qualifier| qualifier == name);
    let ty = parameter.by_reference.as_ref().unwrap_or(&parameter.ty).value();
    let address_space = ty.filter(|ty| !ty.is_vector()).and_then(|ty| ty.address_space());
    let image_shape = base_type.strip_prefix("image").and_then(|rest| rest.strip_suffix("_t"));
    let (value_kind, is_buffer) = match (base_type, address_space) {
        _ if has_qualifier("pipe") => ("pipe", false),
        _ if IMAGE_SHAPES.split(' ').any(|shape| Some(shape) == image_shape) => ("image", false),
        ("sampler_t", _) => ("sampler", false),
        ("queue_t", _) => ("queue", false),
        (_, Some(space::SHARED)) => ("dynamic_shared_pointer", true),
        (_, Some(_)) => ("global_buffer", true),
        (_, None) => ("by_value", false),
    };
    let space_name = match address_space.filter(|_| is_buffer) {
        Some(space::FLAT) => "generic",
        Some(space::GLOBAL) => "global",
        Some(space::REGION) => "region",
        Some(space::SHARED) => "local",
        Some(space::CONSTANT) => "constant",
        Some(space::PRIVATE) => "private",
        _ => "",
    };
    let access = Some(get_string("kernel_arg_access_qual")?)
        .filter(|access| matches!(*access, "read_only" | "write_only" | "read_write"));
    let actual_access = match parameter.is_unaliased {
        true if parameter.is_read_only => "read_only",
        true if parameter.is_write_only => "write_only",
        _ => "",
    };
    let strings = [
        (".name", find_argument_string(kernel, "kernel_arg_name", index)?.unwrap_or(&parameter.name)),
        (".type_name", get_string("kernel_arg_type")?),
        (".address_space", space_name),
        (".access", access.unwrap_or_default()),
        (".actual_access", actual_access),
    ];
    let flags =
        [(".is_const", "const"), (".is_restrict", "restrict"), (".is_volatile", "volatile"), (".is_pipe", "pipe")];
    let mut map = make_argument(offset, size, value_kind.into());
    map.extend(
        strings.into_iter().filter(|entry| !entry.1.is_empty()).map(|(key, text)| (key, Node::Text(text.into()))),
    );
    map.extend(flags.into_iter().filter(|flag| has_qualifier(flag.1)).map(|flag| (flag.0, Node::Flag(true))));
    if address_space == Some(space::SHARED) {
        map.insert(".pointee_align", Node::Number(parameter.alignment.unwrap_or(1).into()));
    }
    Ok(Node::Map(map))
}
