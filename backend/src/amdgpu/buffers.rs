//! Lowers the buffer intrinsics, raw and structured, whether their resource is a vector or a pointer.

use tdl_runtime::{Operand, Operation, ValueType};

use super::Site;
use super::addresses::OFFSET_RANGE;
use super::resource_access::{Policy, access, component_packing, descriptor_tuple};
use super::shapes::available;
use super::words::{self, Packing};
use crate::error::Result;
use crate::ir::{Builder, InstructionId, Outcome, Value, Values};

/// Where an access goes.
struct Place {
    resource: Value,
    index: Option<Value>,
    offset: Value,
    scalar_offset: Value,
    policy: Policy,
}

pub(super) fn lower(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId, name: &str) -> Result<Outcome> {
    let (results, arguments) = (builder.results(id).collect::<Values>(), builder.input_values(id).collect::<Values>());
    let value = match (name, &results[..]) {
        ("make.buffer.rsrc", &[result]) => make_resource(builder, &arguments, builder[result].ty).map(Some),
        (_, [] | [_]) => transfer(site, builder, name, &arguments, results.first().map(|&result| builder[result].ty)),
        _ => None,
    };
    let refusal =
        || builder.unsupported(format_args!("`llvm.amdgcn.{name}`, with these types and flags on {},", site.chip.name));
    results.iter().zip(value.ok_or_else(refusal)?).for_each(|(&result, value)| builder.replace(result, value));
    Ok(Outcome::Remove)
}

/// A resource from an address, a stride, a number of records and a word of flags.
fn make_resource(builder: &mut Builder<'_>, arguments: &[Value], ty: ValueType) -> Option<Value> {
    let &[address, stride, records, flags] = arguments else { return None };
    (ty.bits() == 128 && builder[address].ty.bits() == 64).then_some(())?;
    let halves = words::split(builder, address, Packing::Dense, Operation::ANYEXT);
    let [stride, records] = [stride, records].map(|number| builder.resize(Operation::ZEXT, number, ValueType::I32));
    let (high, stride) =
        (builder.with_constant(Operation::AND, halves[1], 0xffff), builder.with_constant(Operation::SHL, stride, 16));
    let second = builder.binary(Operation::OR, high, stride);
    Some(words::join(builder, &[halves[0], second, records, flags], ty, Packing::Dense))
}

/// A load, a store or an atomic operation, with its result if it has one.
fn transfer(
    site: Site<'_>,
    builder: &mut Builder<'_>,
    name: &str,
    arguments: &[Value],
    result: Option<ValueType>,
) -> Option<Option<Value>> {
    let (operation, mut data) = (name.split_once("buffer.")?.1, Values::from(arguments));
    let policy = Policy(builder.integer(data.pop()?)?);
    // A scalar load is made by the vector unit, whose offset need not be the same in all lanes.
    let scalar_offset = if name.starts_with("s.") { builder.constant(ValueType::I32, 0) } else { data.pop()? };
    let (offset, index) = (data.pop()?, if name.starts_with("struct") { data.pop() } else { None });
    let resource = data.pop().filter(|&resource| builder[resource].ty.bits() == 128)?;
    let place = Place { resource: descriptor_tuple(builder, resource), index, offset, scalar_offset, policy };
    let ty = result.or(data.first().map(|&value| builder[value].ty))?;
    let packing = if operation.ends_with("format") { component_packing(site) } else { Packing::Dense };
    let data: Values =
        data.iter().flat_map(|&value| words::split(builder, value, packing, Operation::ANYEXT)).collect();
    let (count, is_load) = (words::count(ty, packing), operation.starts_with("load"));
    let operands = if operation.ends_with("cmpswap") { 2 } else { 1 };
    let stem = operation.replace('.', "_").to_uppercase();
    let mut loaded = Values::new();
    match (operation, ty.bits()) {
        ("load" | "store", 8 | 16) => {
            let size = format!("{}{}", if is_load { "U" } else { "" }, if ty.bits() == 8 { "BYTE" } else { "SHORT" });
            loaded = place.access(site, builder, &format!("{stem}_{size}"), 0, &data, is_load.into())?;
        }
        ("load" | "store", bits) if bits.is_multiple_of(32) && count <= 64 => {
            let mut done = 0;
            while done < count {
                let size =
                    Some((count - done).min(4)).filter(|&size| size != 3 || site.chip.generation > 6).unwrap_or(2);
                let name = format!("{stem}_DWORD{}", ["", "X2", "X3", "X4"][size - 1]);
                let (data, returned) = if is_load { (&[][..], size) } else { (&data[done..done + size], 0) };
                loaded.extend(place.access(site, builder, &name, 4 * done as i64, data, returned)?);
                done += size;
            }
        }
        ("load.format" | "store.format", _) if matches!(ty.element_bits(), 16 | 32) => {
            let (is_half, components) = (ty.element_bits() == 16, "XYZW".get(..ty.lanes() as usize)?);
            let ending = if is_half && packing == Packing::Spread && ty.lanes() > 1 { "_UNPACKED" } else { "" };
            let name = format!("{stem}{}_{components}{ending}", if is_half { "_D16" } else { "" });
            loaded = place.access(site, builder, &name, 0, &data, if is_load { count } else { 0 })?;
        }
        (_, bits @ (32 | 64)) if operation.starts_with("atomic") && data.len() == count * operands => {
            let name = format!("{stem}{}_RTN", if bits == 64 { "_X2" } else { "" });
            loaded =
                Place { policy: policy.returning(), ..place }.access(site, builder, &name, 0, &data, data.len())?;
        }
        _ => return None,
    }
    Some(result.map(|ty| words::join(builder, &loaded[..count], ty, packing)))
}

impl Place {
    /// One instruction, `distance` bytes further on.
    fn access(
        &self,
        site: Site<'_>,
        builder: &mut Builder<'_>,
        name: &str,
        distance: i64,
        data: &[Value],
        count: usize,
    ) -> Option<Values> {
        let opcode = available(site.chip, &format!("BUFFER_{name}"))?;
        // The range check adds the two offsets without wrapping, so only a constant one moves into the instruction.
        let fixed = builder
            .integer(self.offset)
            .map(|offset| offset + distance)
            .filter(|offset| (0..OFFSET_RANGE as i64).contains(offset));
        let address: Values = self.index.into_iter().chain(fixed.is_none().then_some(self.offset)).collect();
        let flags = [
            ("idxen", self.index.is_some().into()),
            ("offen", fixed.is_none().into()),
            ("offset", fixed.unwrap_or(distance)),
        ];
        let mut given: Vec<(&str, Operand)> =
            flags.into_iter().chain(self.policy.flags(site.chip)).map(|(name, value)| (name, value.into())).collect();
        given.extend([("srsrc", self.resource.into()), ("soffset", self.scalar_offset.into())]);
        for (name, words) in [("vaddr.register", &address[..]), ("vdata", data)] {
            given.extend((!words.is_empty()).then(|| (name, words::tuple(builder, words).into())));
        }
        Some(access(builder, opcode, &given, self.policy, count))
    }
}
