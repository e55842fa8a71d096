//! Maps each `ValueType` record to the runtime's packed type.

use rustc_hash::FxHashMap;
use tdl_runtime::ValueType;

use super::is_imported;
use super::modes::{select_object, select_object_or_first};
use crate::diagnostic::Diagnostic;
use crate::lint::Report;
use crate::records::{Record, RecordId, Records, Value};

/// The fields that classify a type.
const KIND_FIELDS: [&str; 6] = ["isInteger", "isFP", "isVector", "isScalable", "nElem", "ElementType"];

/// The value types of a description.
#[derive(Default)]
pub struct Types<'r> {
    /// Each distinct type with the first record that stands for it, in definition order.
    pub all: Vec<(ValueType, Record<'r>)>,
    by_record: FxHashMap<RecordId, ValueType>,
    by_type: FxHashMap<ValueType, Record<'r>>,
}

impl<'r> Types<'r> {
    pub(super) fn read(records: &'r Records, report: &mut Report) -> Self {
        let mut types = Self::default();
        let (mut by_identity, is_imported) = (FxHashMap::default(), is_imported(records));
        for record in records.derived_from("ValueType") {
            let identity = get_identity(record).filter(|_| is_imported);
            let known = identity.and_then(|identity| by_identity.get(&identity).copied());
            let Some(value_type) = known.or_else(|| report.accept(types.convert(record))) else { continue };
            by_identity.extend(identity.map(|identity| (identity, value_type)));
            types.by_record.insert(record.id(), value_type);
            types.by_type.entry(value_type).or_insert_with(|| {
                types.all.push((value_type, record));
                record
            });
        }
        types
    }

    /// The type that a record stands for. One that depends on the hardware mode gives its default.
    pub fn get(&self, record: Record<'_>) -> Option<ValueType> {
        self.by_record.get(&record.id()).copied()
    }

    /// The type that a record represents in a hardware mode, or in the default mode for `None`.
    pub fn get_in_mode(&self, record: Record<'r>, mode: Option<Record<'r>>) -> Option<ValueType> {
        self.get(if record.get("Modes").is_some() { select_object(record, mode)? } else { record })
    }

    /// The first record that stands for a type.
    pub fn record(&self, value_type: ValueType) -> Option<Record<'r>> {
        self.by_type.get(&value_type).copied()
    }

    /// The name of a type, as the description spells it.
    pub fn name(&self, value_type: ValueType) -> String {
        self.record(value_type).map_or_else(|| value_type.to_string(), |record| record.name().to_owned())
    }

    fn convert(&self, record: Record<'r>) -> Result<ValueType, Diagnostic> {
        let is = |field| record.get_bit(field).unwrap_or(false);
        let within = |field, most: u32| match u32::try_from(record.int(field)?) {
            Ok(number) if (1..=most).contains(&number) => Ok(number),
            _ => Err(record.error(format!("the `{field}` of type `{}` must be from 1 to {most}", record.name()))),
        };
        if let Some(default) = select_object_or_first(record, None).and_then(|object| self.get(object)) {
            return Ok(default);
        }
        // Up to LLVM 16, a type has only a size, and its name says what it is.
        if KIND_FIELDS.iter().any(|&field| record.get(field).is_none())
            && let Some(named) = parse_type_name(record.name())
        {
            return match record.int("Size")? {
                size if size == i64::from(named.bits()) => Ok(named),
                size => Err(record.error(format!("type `{record}` has a `Size` of {size}, expected {}", named.bits()))),
            };
        }
        let element = record.get_def("ElementType").and_then(|element| self.get(element));
        Ok(match (record.name(), element) {
            ("isVoid", _) => ValueType::VOID,
            ("bf16", _) => ValueType::BF16,
            (_, Some(element)) if is("isVector") && !is("isRISCVVecTuple") => {
                let lanes = within("nElem", ValueType::MAX_LANES)?;
                if is("isScalable") { element.scalable_vector(lanes) } else { element.vector(lanes) }
            }
            (name, None) if is("isFP") && name != "ppcf128" => ValueType::float(within("Size", ValueType::MAX_BITS)?),
            (_, None) if is("isInteger") || record.is_a("PtrValueType") => {
                ValueType::integer(within("Size", ValueType::MAX_BITS)?)
            }
            _ if self.all.len() as u32 > ValueType::MAX_BITS => return Err(record.error("too many value types")),
            _ => ValueType::opaque(self.all.len() as u32),
        })
    }
}

/// What makes two of LLVM's records the same type: the `Value` or, from LLVM 22, the `LLVMName`.
fn get_identity(record: Record<'_>) -> Option<Value<'_>> {
    record.get("Value").or_else(|| record.get("LLVMName")).filter(|_| record.get("Modes").is_none())
}

/// The type with a name such as `i32`, `bf16`, `v4f32` or `nxv2i64`.
fn parse_type_name(name: &str) -> Option<ValueType> {
    let parse_number = |digits: &str, maximum| digits.parse().ok().filter(|number| (1..=maximum).contains(number));
    let parse_scalar = |name: &str| match name.split_at_checked(1)? {
        ("b", "f16") => Some(ValueType::BF16),
        ("i", bits) => parse_number(bits, ValueType::MAX_BITS).map(ValueType::integer),
        ("f", bits) => parse_number(bits, ValueType::MAX_BITS).map(ValueType::float),
        _ => None,
    };
    let Some(vector) = name.strip_prefix("nxv").or_else(|| name.strip_prefix('v')) else { return parse_scalar(name) };
    let (lanes, element) = vector.split_at(vector.bytes().take_while(u8::is_ascii_digit).count());
    let (lanes, element) = (parse_number(lanes, ValueType::MAX_LANES)?, parse_scalar(element)?);
    Some(if name.starts_with("nx") { element.scalable_vector(lanes) } else { element.vector(lanes) })
}
