//! What a runtime needs to launch each kernel: "Code Object Metadata" in LLVM's AMDGPU usage guide.

use tdl_runtime::{Symbol, ValueType};

use super::arguments::{compute_segment_size, describe_arguments};
use super::document::{Map, Node};
use super::{Item, RUNTIME_HANDLE_SECTION, Resources, kernels};
use crate::amdgpu::attributes::get_integers;
use crate::amdgpu::chip::Chip;
use crate::amdgpu::code_object::CodeObjectVersion;
use crate::amdgpu::kernel_arguments::KernelArguments;
use crate::amdgpu::printf;
use crate::amdgpu::role::Declaration;
use crate::error::{Error, Result};
use crate::ir::{Global, Linkage, Metadata, MetadataNode, Module, Type, Visibility};

pub(super) fn describe(chip: &Chip, module: &Module, items: &[Item<'_>]) -> Result<Node> {
    let kernels = kernels(items).map(|(declaration, resources)| describe_kernel(chip, module, declaration, resources));
    let minor_version = if CodeObjectVersion::of(module) == CodeObjectVersion::V4 { 1 } else { 2 };
    let mut root = Map::from([
        ("amdhsa.kernels", Node::List(kernels.collect::<Result<_>>()?)),
        ("amdhsa.target", Node::Text(chip.identifier())),
        ("amdhsa.version", Node::List(vec![Node::Number(1), Node::Number(minor_version)])),
    ]);
    if let Some(list) = module.named_metadata.get(printf::FORMATS) {
        let formats = list.operands.iter().filter_map(|entry| entry.as_node()?.operands.first());
        let formats: Option<_> = formats.map(|format| Some(Node::Text(format.as_str()?.into()))).collect();
        root.insert(
            "amdhsa.printf",
            Node::List(formats.ok_or_else(|| make_operand_error(list, printf::FORMATS, "strings"))?),
        );
    }
    Ok(Node::Map(root))
}

/// The error for the metadata `name`, whose `node` does not have the `expected` operands.
pub(super) fn make_operand_error(node: &MetadataNode, name: &str, expected: &str) -> Error {
    Error::at(node.location, format!("`!{name}` must have {expected}"))
}

fn describe_kernel(chip: &Chip, module: &Module, kernel: Declaration<'_>, resources: &Resources) -> Result<Node> {
    let (global, alignment) = (kernel.global, KernelArguments::new(&module.layout, kernel.signature).alignment);
    let numbers = [
        (".group_segment_fixed_size", resources.shared_size),
        (".kernarg_segment_align", alignment.max(8).into()),
        (".kernarg_segment_size", compute_segment_size(chip, module, kernel, resources)),
        (".max_flat_workgroup_size", kernel.group_size().into()),
        (".private_segment_fixed_size", resources.private_size),
        (".sgpr_count", resources.all_scalars(chip).into()),
        (".sgpr_spill_count", resources.spills[0].into()),
        (".vgpr_count", resources.vectors.into()),
        (".vgpr_spill_count", resources.spills[1].into()),
        (".wavefront_size", chip.lanes.into()),
    ];
    let mut map: Map = numbers.into_iter().map(|(key, number)| (key, Node::Number(number))).collect();
    map.extend([
        (".args", Node::List(describe_arguments(chip, module, kernel, resources)?)),
        (".name", Node::Text(global.name.clone())),
        (".symbol", Node::Text(format!("{}.kd", global.name))),
    ]);
    let grid_limits = [".max_num_workgroups_x", ".max_num_workgroups_y", ".max_num_workgroups_z"].into_iter();
    let grid_limits = grid_limits.zip(get_integers(global, "amdgpu-max-num-workgroups"));
    map.extend(
        grid_limits
            .filter(|limit| !matches!(limit.1, 0 | u32::MAX))
            .map(|(key, count)| (key, Node::Number(count.into()))),
    );
    let kind = [("device-init", "init"), ("device-fini", "fini")]
        .into_iter()
        .find(|kind| global.attributes.get(kind.0).is_some());
    map.extend(kind.map(|kind| (".kind", Node::Text(kind.1.into()))));
    if CodeObjectVersion::of(module) >= CodeObjectVersion::V5 {
        map.insert(".uses_dynamic_stack", Node::Flag(resources.has_open_stack));
        if chip.generation >= 10 {
            map.insert(".workgroup_processor_mode", Node::Number(kernel.uses_workgroup_processor(chip).into()));
        }
        let is_uniform = matches!(global.attributes.get("uniform-work-group-size"), Some("" | "true"));
        map.extend(is_uniform.then_some((".uniform_work_group_size", Node::Number(1))));
    }
    add_opencl_entries(module, global, &mut map)?;
    Ok(Node::Map(map))
}

fn add_opencl_entries(module: &Module, kernel: &Global, map: &mut Map) -> Result<()> {
    let convert_integers = |node: &MetadataNode, name, count| {
        let numbers = node.operands.iter().map(|operand| Some(Node::Number((operand.as_integer()? as u32).into())));
        let numbers = numbers.collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() == count);
        numbers.map(Node::List).ok_or_else(|| make_operand_error(node, name, &format!("{count} integers")))
    };
    let version = module.named_metadata.get("opencl.ocl.version").and_then(|list| list.operands.first()?.as_node());
    if let Some(version) = version.filter(|version| version.operands.len() > 1) {
        map.insert(".language", Node::Text("OpenCL C".into()));
        map.insert(".language_version", convert_integers(version, "opencl.ocl.version", 2)?);
    }
    for (name, key) in
        [("reqd_work_group_size", ".reqd_workgroup_size"), ("work_group_size_hint", ".workgroup_size_hint")]
    {
        if let Some(node) = kernel.metadata.get(name) {
            map.insert(key, convert_integers(node, name, 3)?);
        }
    }
    if let Some(node) = kernel.metadata.get("vec_type_hint") {
        let [Metadata::Undefined(ty), Metadata::Integer(is_signed)] = &node.operands[..] else {
            return Err(make_operand_error(node, "vec_type_hint", "an `undef` or `poison` value and an integer"));
        };
        map.insert(".vec_type_hint", Node::Text(format_opencl_type(ty, *is_signed != 0)));
    }
    let handle = find_runtime_handle(module, kernel).map(|handle| module.globals[handle.0 as usize].name.clone());
    // Older front ends name the handle in an attribute.
    let handle = handle.or_else(|| kernel.attributes.get("runtime-handle").map(String::from));
    map.extend(handle.map(|name| (".device_enqueue_symbol", Node::Text(name))));
    Ok(())
}

/// A scalar or vector type as OpenCL C spells it.
fn format_opencl_type(ty: &Type, is_signed: bool) -> String {
    let Some(ty) = ty.value() else { return "unknown".into() };
    let prefix = if is_signed { "" } else { "u" };
    let element = match ty.element() {
        ValueType::F16 => "half".into(),
        ValueType::F32 => "float".into(),
        ValueType::F64 => "double".into(),
        ValueType::I8 => format!("{prefix}char"),
        ValueType::I16 => format!("{prefix}short"),
        ValueType::I32 => format!("{prefix}int"),
        ValueType::I64 => format!("{prefix}long"),
        other if other.is_integer() => format!("{prefix}i{}", other.bits()),
        _ => "unknown".into(),
    };
    if ty.is_vector() { format!("{element}{}", ty.lanes()) } else { element }
}

/// The variable through which `enqueue_kernel` starts `kernel`. The runtime fills it in.
fn find_runtime_handle(module: &Module, kernel: &Global) -> Option<Symbol> {
    let &Metadata::Global(handle) = kernel.metadata.get("associated")?.operands.first()? else { return None };
    (module.global(handle)?.section.as_deref() == Some(RUNTIME_HANDLE_SECTION)).then_some(handle)
}

/// Makes each runtime handle and its kernel visible to the runtime, which finds both by name.
pub(in crate::amdgpu) fn export_runtime_handles(module: &mut Module) {
    for index in 0..module.globals.len() {
        let Some(handle) = find_runtime_handle(module, &module.globals[index]) else { continue };
        module.globals[handle.0 as usize].linkage = Linkage::External;
        let kernel = &mut module.globals[index];
        (kernel.linkage, kernel.visibility) = (Linkage::External, Visibility::Protected);
    }
}
