//! Lowers the image intrinsics. The name gives the instruction and the dimension; the types and constants give the modifiers.

use tdl_runtime::{Opcode, Operand, Operation, ValueType};

use super::Site;
use super::chip::Chip;
use super::notes::Note;
use super::resource_access::{Policy, access, component_packing, descriptor_tuple};
use super::shapes::available;
use super::words::{self, Packing};
use crate::error::Result;
use crate::ir::{Builder, InstructionId, Outcome, Value, Values};

/// Each dimension in the order of GFX10's numbers, with its derivatives in one direction and whether earlier chips call it an array.
const DIMENSIONS: [(&str, usize, bool); 8] = [
    ("1d", 1, false),
    ("2d", 2, false),
    ("3d", 3, false),
    ("cube", 2, true),
    ("1darray", 1, true),
    ("2darray", 2, true),
    ("2dmsaa", 2, false),
    ("2darraymsaa", 2, true),
];

/// The most addresses in a list that every GFX10 chip reads correctly.
const LONGEST_LIST: usize = 5;
const LIST_NAMES: [&str; LONGEST_LIST] = ["vaddr.a0", "vaddr.a1", "vaddr.a2", "vaddr.a3", "vaddr.a4"];

/// A call's arguments, sorted.
struct Call<'a> {
    operation: &'a str,
    dimension: usize,
    data: Values,
    mask: Option<i64>,
    address: Values,
    resource: Value,
    /// The sampler, and whether coordinates are in texels.
    sampler: Option<(Value, i64)>,
    /// TFE and LWE.
    failure: i64,
    policy: Policy,
}

struct Address {
    words: Values,
    /// Whether its coordinates have 16 bits, and whether its derivatives have.
    is_short: bool,
    has_short_derivatives: bool,
    /// Whether the instruction names each word by itself, as GFX10's can.
    is_listed: bool,
}

impl<'a> Call<'a> {
    /// `None` if a flag is not a constant.
    fn new(builder: &Builder<'_>, id: InstructionId, name: &'a str) -> Option<Self> {
        let (operation, dimension) = name.rsplit_once('.')?;
        let mut arguments: Values = builder.input_values(id).collect();
        let constant = |value: Value| builder.constant_bits(value).map(|bits| bits as i64);
        let (policy, failure) = (Policy(constant(arguments.pop()?)?), constant(arguments.pop()?)?);
        let samples = ["sample", "gather4", "getlod"].iter().any(|family| operation.starts_with(family));
        let sampler = if samples {
            Some((constant(arguments.pop()?)?, arguments.pop()?)).map(|(flag, sampler)| (sampler, flag))
        } else {
            None
        };
        let resource = arguments.pop()?;
        let is_atomic = operation.starts_with("atomic");
        let data_count =
            usize::from(is_atomic || operation.starts_with("store")) + usize::from(operation.ends_with("cmpswap"));
        let data = arguments.drain(..data_count).collect();
        let mask = if is_atomic {
            None
        } else {
            Some(constant(arguments.remove(0)).filter(|mask| (0..1 << 16).contains(mask))?)
        };
        let dimension = DIMENSIONS.iter().position(|known| known.0 == dimension)?;
        Some(Self { operation, dimension, data, mask, address: arguments, resource, sampler, failure, policy })
    }

    fn has(&self, part: &str) -> bool {
        self.operation.split('.').any(|own| own == part)
    }

    fn has_derivatives(&self) -> bool {
        self.has("d") || self.has("cd")
    }

    /// The instruction, if the processor has it.
    fn opcode(&self, chip: &Chip, address: &Address) -> Option<Opcode> {
        let mut name = format!("IMAGE_{}", self.operation.replace("get", "get.").replace('.', "_").to_uppercase());
        let is_g16 = chip.generation >= 10 && address.has_short_derivatives;
        let suffixes = [(is_g16, "_G16"), (self.mask.is_none(), "_RTN"), (address.is_listed, "_NSA")];
        name.extend(suffixes.into_iter().filter_map(|(applies, suffix)| applies.then_some(suffix)));
        available(chip, &name)
    }

    /// Whether the processor can make it with data of this type, and with these results.
    fn is_possible(&self, chip: &Chip, address: &Address, ty: ValueType, results: &[ValueType]) -> bool {
        let has_type = match (ty.element_bits(), self.mask) {
            (16, Some(_)) => chip.generation >= 8,
            (32, _) | (64, None) => true,
            _ => false,
        };
        let has_one_width = !self.has_derivatives() || address.has_short_derivatives == address.is_short;
        let has_address = (!address.is_short || chip.generation >= 9) && (has_one_width || chip.generation >= 10);
        let has_status = match results {
            [] | [_] => self.failure == 0,
            [_, status] => self.failure != 0 && *status == ValueType::I32 && self.data.is_empty(),
            _ => false,
        };
        has_type && ty.lanes() <= 4 && has_address && has_status
    }

    /// The modifiers that do not depend on the data.
    fn flags(&self, chip: &Chip, address: &Address) -> impl Iterator<Item = (&'static str, i64)> {
        let policy = if self.mask.is_none() { self.policy.returning() } else { self.policy };
        let flags = [
            ("dim", if chip.generation >= 10 { self.dimension as i64 } else { 0 }),
            ("da", (chip.generation < 10 && DIMENSIONS[self.dimension].2).into()),
            ("unorm", self.sampler.map_or(1, |(_, is_in_texels)| is_in_texels)),
            ("a16", address.is_short.into()),
            ("tfe", self.failure & 1),
            ("lwe", self.failure >> 1 & 1),
        ];
        flags.into_iter().chain(policy.flags(chip))
    }

    /// The address as words. Each group of 16-bit coordinates or derivatives is packed in pairs.
    fn address(&self, chip: &Chip, builder: &mut Builder<'_>) -> Option<Address> {
        let extras = ["o", "b", "c"].into_iter().filter(|part| self.has(part)).count();
        let slopes = if self.has_derivatives() { DIMENSIONS[self.dimension].1 } else { 0 };
        let (extras, rest) = self.address.split_at(extras);
        let (derivatives, coordinates) = rest.split_at(2 * slopes);
        let width = |group: &[Value]| group.first().map(|&value| builder[value].ty.bits());
        let (is_short, has_short_derivatives) = (width(coordinates) == Some(16), width(derivatives) == Some(16));
        let mut words = Values::new();
        for group in extras.chunks(1).chain(derivatives.chunks(slopes.max(1))).chain([coordinates]) {
            let ty = builder[group[0]].ty;
            if !matches!(ty.bits(), 16 | 32) || ty.is_vector() || group.iter().any(|&value| builder[value].ty != ty) {
                return None;
            }
            let whole = builder.gather(if group.len() == 1 { ty } else { ty.vector(group.len() as u32) }, group);
            words.extend(words::split(builder, whole, Packing::Dense, Operation::ANYEXT));
        }
        let is_listed = chip.generation >= 10 && (3..=LONGEST_LIST).contains(&words.len());
        Some(Address { words, is_short, has_short_derivatives, is_listed })
    }
}

pub(super) fn lower(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId, name: &str) -> Result<Outcome> {
    let done = Call::new(builder, id, name).and_then(|call| build(site, builder, id, &call));
    done.map(|()| Outcome::Remove).ok_or_else(|| {
        builder
            .unsupported(format_args!("`llvm.amdgcn.image.{name}`, with these types and flags on {},", site.chip.name))
    })
}

fn build(site: Site<'_>, builder: &mut Builder<'_>, id: InstructionId, call: &Call<'_>) -> Option<()> {
    let (chip, results) = (site.chip, builder.results(id).collect::<Values>());
    let ty = builder[*call.data.first().or(results.first())?].ty;
    let (is_half, packing) = (ty.element_bits() == 16, component_packing(site));
    let address = call.address(chip, builder)?;
    let result_types: Vec<ValueType> = results.iter().map(|&result| builder[result].ty).collect();
    call.is_possible(chip, &address, ty, &result_types).then_some(())?;
    let mut data: Values =
        call.data.iter().flat_map(|&value| words::split(builder, value, packing, Operation::ANYEXT)).collect();
    let mut mask = call.mask.unwrap_or((1 << data.len()) - 1);
    if mask == 0 && call.failure == 0 && call.data.is_empty() {
        let undefined = builder.undefined(ty);
        builder.replace(results[0], undefined);
        return Some(());
    }
    // A failure is reported only along with a component.
    mask |= i64::from(mask == 0 && call.failure != 0);
    let is_gather = call.has("gather4");
    let components = if is_gather { 4 } else { mask.count_ones().max(1) };
    (components <= 4 && (!is_gather || mask.count_ones() == 1)).then_some(())?;
    let count = words::count(if is_half { ValueType::F16 } else { ValueType::I32 }.vector(components), packing);
    let (opcode, undefined) = (call.opcode(chip, &address)?, builder.undefined(ValueType::I32));
    let flags = call.flags(chip, &address).chain([("dmask", mask), ("d16", is_half.into())]);
    let mut given: Vec<(&str, Operand)> = flags.map(|(name, value)| (name, value.into())).collect();
    if !data.is_empty() {
        data.resize(count, undefined);
        given.push(("vdata", words::tuple(builder, &data).into()));
    }
    if is_half && chip.miscounts_packed_images(is_gather, !data.is_empty()) {
        Note::SpareVectors.leave(builder, u64::from(components) - count as u64);
    }
    if address.is_listed {
        given.extend(LIST_NAMES.into_iter().zip(address.words.iter().map(|&word| word.into())));
    } else {
        given.push(("vaddr", words::tuple(builder, &address.words).into()));
    }
    for (name, descriptor) in [("srsrc", Some(call.resource)), ("ssamp", call.sampler.map(|sampler| sampler.0))] {
        given.extend(descriptor.map(|descriptor| (name, descriptor_tuple(builder, descriptor).into())));
    }
    if call.sampler.is_some() && !(call.has_derivatives() || call.has("l") || call.has("lz")) {
        Note::NeedsQuads.leave(builder, 1);
    }
    let returned = if results.is_empty() { 0 } else { count + usize::from(call.failure != 0) };
    let mut words = access(builder, opcode, &given, call.policy, returned);
    if let [_, status] = results[..] {
        builder.replace(status, words.pop()?);
    }
    if let Some(&result) = results.first() {
        words.resize(words::count(ty, packing), undefined);
        let value = words::join(builder, &words, ty, packing);
        builder.replace(result, value);
    }
    Some(())
}
