//! The values of data directives: numbers, addresses, and distances between labels.
//!
//! Data has a fixed size, so an address is written as zeros and filled in once every section is laid out.

use tdl_runtime::machine_code::Relocation;
use tdl_runtime::{Operand, Symbol, Target};

use super::output::Place;
use super::program::{Assembler, Program};

/// Data that stands for `symbol + addend`, or for that less `start`.
pub(super) struct Address {
    /// The symbol at the data's first byte.
    at: Symbol,
    size: usize,
    symbol: Symbol,
    addend: i64,
    start: Option<Symbol>,
    pub place: Place,
}

impl Assembler<'_> {
    /// Adds `size` bytes with the value of `text`.
    pub(super) fn value(&mut self, text: &str, size: usize, place: &Place) -> Result<(), String> {
        let mut evaluate = |text| self.coder.evaluate(self.subtarget, text, &mut self.symbols);
        let is_name = |text: &str| text.trim().bytes().all(tdl_runtime::machine_code::rows::is_word);
        let terms = evaluate(text).map(|whole| (whole, None)).or_else(|| {
            let (end, start) = text.rsplit_once('-').filter(|(_, start)| is_name(start))?;
            let Operand::Symbol(start, 0) = evaluate(start)? else { return None };
            Some((evaluate(end)?, Some(start)))
        });
        self.define_here();
        let value = match terms {
            Some((Operand::Immediate(value), None)) => value,
            Some((Operand::Symbol(symbol, addend), start)) => {
                let at = self.symbols.unnamed();
                self.define(at);
                self.addresses.push(Address { at, size, symbol, addend, start, place: place.clone() });
                0
            }
            _ => return Err(format!("expected a constant, `symbol + constant` or `end - start`, not `{text}`")),
        };
        let mut bytes = [0; 8];
        write(value, &mut bytes[..size], &self.target)?;
        self.buffer().data(&bytes[..size]);
        Ok(())
    }
}

/// Writes the value of an address, or leaves it to a linker. With an `origin` there is none.
pub(super) fn fill_in(
    address: &Address,
    program: &mut Program<'_>,
    target: &Target<'_>,
    origin: Option<u64>,
) -> Result<(), String> {
    let info = |symbol: Symbol| &program.symbols[symbol.0 as usize];
    let place_of = |symbol| program.place_of(symbol).ok_or_else(|| info(symbol).undefined());
    let ((section, offset), own) = (place_of(address.at)?, info(address.symbol));
    let value = match (address.start, origin) {
        (Some(start), _) => match (place_of(address.symbol)?, place_of(start)?) {
            ((one, end), (other, start)) if one == other => end.wrapping_sub(start),
            _ => return Err("a distance is between labels of one section".into()),
        },
        (None, Some(origin)) => origin.wrapping_add(place_of(address.symbol)?.1),
        (None, None) if own.is_missing() => return Err(own.undefined()),
        (None, None) => {
            let kind = target.assembly_syntax().data_relocation(address.size).filter(|_| !own.name.contains('@'));
            let kind = kind.ok_or_else(|| format!("no relocation fits `{}` in {} bits", own.name, 8 * address.size))?;
            program.sections[section].code.relocations.push(Relocation {
                offset,
                kind,
                target: Operand::Symbol(address.symbol, address.addend),
                suffix: "",
                instruction: offset,
                number: 0,
                refers_to_instruction: false,
            });
            return Ok(());
        }
    };
    let bytes = &mut program.sections[section].code.bytes[offset as usize..][..address.size];
    write((value as i64).wrapping_add(address.addend), bytes, target)
}

/// Writes a number, signed or not, in the target's byte order.
fn write(value: i64, bytes: &mut [u8], target: &Target<'_>) -> Result<(), String> {
    let bits = 8 * bytes.len();
    if !(-1i128 << (bits - 1)..1 << bits).contains(&value.into()) {
        return Err(format!("{value} does not fit in {bits} bits"));
    }
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
    if target.assembly_syntax().is_big_endian() {
        bytes.reverse();
    }
    Ok(())
}
