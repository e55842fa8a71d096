//! Feeds any bytes to the assembly parser and the decoder of the shipped descriptions.
//!
//! `cfg(fuzzing)` would lower the limits on a description below what the shipped ones need.
//! What parses must print, and what it encodes to must decode. The first byte chooses the processor.
//!
//! ```sh
//! cargo fuzz run --no-cfg-fuzzing assembly -- -max_len=200 -timeout=20    # in tdl/
//! ```
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use tdl::lint::Report;
use tdl::source::{FileSystem, Options};
use tdl::{Description, Parts, records};
use tdl_runtime::machine_code::{Assembled, Coder, Scope};
use tdl_runtime::{Operand, Register, RegisterClass, Subtarget, Symbol, Target};

static MACHINES: LazyLock<Vec<(Target<'static>, Subtarget)>> = LazyLock::new(|| {
    let wanted = [("riscv", &["rv64g"][..]), ("nvptx", &["sm_90"]), ("amdgpu", &["gfx600", "gfx803", "gfx900", "gfx1010"])];
    let machines = |(name, processors): (&str, &'static [&'static str])| {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../defs/{name}/{name}.tdl"));
        let evaluation = Box::leak(Box::new(records::evaluate(&path, &Options::default(), &FileSystem)));
        let parts = Parts { machine_code: true, ..Parts::default() };
        let description = Description::build(&evaluation.records, parts, &mut Report::new(false)).unwrap();
        let target = Box::leak(Box::new(description)).target();
        processors.iter().map(move |processor| (target, target.subtarget(processor, "").unwrap()))
    };
    wanted.into_iter().flat_map(machines).collect()
});

/// Takes `%` and a letter as a virtual register, and any other name as a symbol.
struct Names;

impl Scope for Names {
    fn register(&mut self, name: &str) -> Option<(Register, RegisterClass)> {
        let [b'%', letter] = *name.as_bytes() else { return None };
        Some((Register::new_virtual(0), RegisterClass(u32::from(letter) % 4)))
    }

    fn symbol(&mut self, name: &str) -> Option<Operand> {
        Some(Symbol(name.len() as u32).into())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let (target, subtarget) = &MACHINES[usize::from(choice) % MACHINES.len()];
    let (mut coder, mut assembled, mut out) = (Coder::new(target), Assembled::default(), Vec::new());
    coder.disassemble(subtarget, bytes, &mut out).ok();
    if let Err(error) = coder.assemble(subtarget, bytes, &mut Names, &mut assembled) {
        assert!(bytes.get(error.span.clone()).is_some() && str::from_utf8(bytes).ok().is_none_or(|text| text.get(error.span).is_some()));
        return;
    }
    for (opcode, operands, bytes) in assembled.instructions() {
        // A statement with a virtual register cannot be encoded yet, so the parser has not checked it in full.
        let has_virtual = operands.iter().any(|operand| operand.register().is_some_and(Register::is_virtual));
        assert!(coder.print_bytes(subtarget, opcode, operands, &(), &mut out).is_ok() || has_virtual);
        assert!(bytes.is_empty() || assembled.has_open_bits() || coder.decode(subtarget, bytes).is_ok());
    }
});
