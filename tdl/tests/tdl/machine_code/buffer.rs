//! Labels, relaxation and relocations.

use tdl_runtime::machine_code::{BufferError, CodeBuffer};
use tdl_runtime::{Label, Operand, Register, Symbol};

use super::{MACHINE, Machine};

const R1: Operand = Operand::Register(Register::physical(1));

fn push(buffer: &mut CodeBuffer<'_>, machine: &Machine, name: &str, operands: &[Operand]) {
    buffer.push(machine.target.opcode_named(name).unwrap(), operands).unwrap();
}

#[test]
fn a_branch_that_grows_pushes_another_out_of_reach() {
    let machine = Machine::new(MACHINE, "new");
    let code = |gap: usize| {
        let mut buffer = CodeBuffer::new(&machine.target, &machine.subtarget);
        let (near, far) = (buffer.new_label(), buffer.new_label());
        push(&mut buffer, &machine, "BRANCH", &[R1, near.into()]);
        push(&mut buffer, &machine, "BRANCH", &[R1, far.into()]);
        buffer.data(&[0; 26]);
        assert!(buffer.bind(near) && !buffer.bind(near));
        buffer.data(&vec![0; gap]);
        buffer.bind(far);
        let code = buffer.finish().unwrap();
        machine.disassemble(&code.bytes[..code.labels[&near] as usize - 26])
    };
    assert_eq!(code(2), "branch r1, 30; branch r1, 30");
    assert_eq!(code(4), "skip r1; jump 36; skip r1; jump 34");
}

#[test]
fn growth_runs_along_a_chain_of_branches_in_either_direction() {
    const COUNT: u32 = 20_000;
    let machine = Machine::new(MACHINE, "new");
    // Each branch just reaches across its neighbour, until the one at an end of the chain has to grow.
    for is_forward in [true, false] {
        let mut buffer = CodeBuffer::new(&machine.target, &machine.subtarget);
        buffer.bind(Label(0));
        buffer.data(&[0; 64]);
        for number in 1..=COUNT {
            if !is_forward {
                buffer.bind(Label(number));
            }
            push(
                &mut buffer,
                &machine,
                "BRANCH",
                &[R1, Label(if is_forward { number + 1 } else { number - 1 }).into()],
            );
            if is_forward && number > 1 {
                buffer.bind(Label(number));
            }
            buffer.data(&[0; 30][..if is_forward { 26 } else { 30 }]);
        }
        buffer.data(&[0; 64]);
        buffer.bind(Label(COUNT + 1));
        let each = if is_forward { 6 + 26 } else { 6 + 30 };
        assert_eq!(buffer.finish().unwrap().bytes.len(), 128 + each * COUNT as usize);
    }
}

#[test]
fn symbols_are_left_to_the_linker_unless_their_address_is_known() {
    let machine = Machine::new(MACHINE, "new");
    let code = |origin: Option<u64>| {
        let mut buffer = CodeBuffer::new(&machine.target, &machine.subtarget);
        origin.into_iter().for_each(|origin| buffer.set_origin(origin));
        buffer.define(Symbol(0));
        push(&mut buffer, &machine, "ADD", &[R1, R1, 0.into(), Operand::Symbol(Symbol(0), 3)]);
        buffer.align(8, true);
        push(&mut buffer, &machine, "JUMP", &[Symbol(0).into()]);
        push(&mut buffer, &machine, "JUMP", &[Symbol(1).into()]);
        let code = buffer.finish().unwrap();
        assert_eq!(code.bytes[6..8], [0, 0xf0]);
        let places: Vec<_> = code.relocations.iter().map(|it| (it.offset, it.kind, it.target)).collect();
        (machine.disassemble(&[&code.bytes[..6], &code.bytes[8..]].concat()), places)
    };
    let (inner, outer) = ((2, 1, Operand::Symbol(Symbol(0), 3)), (12, 2, Symbol(1).into()));
    assert_eq!(code(None), ("mov r1, r1; jump -8; jump 0".into(), vec![inner, outer]));
    assert_eq!(code(Some(0x100)), ("add r1, r1, 0x103; jump -8; jump 0".into(), vec![outer]));
}

#[test]
fn a_symbol_does_not_share_a_trailing_field_with_another() {
    let machine = Machine::new(MACHINE, "new");
    let (mut buffer, add) =
        (CodeBuffer::new(&machine.target, &machine.subtarget), machine.target.opcode_named("ADD").unwrap());
    assert!(buffer.push(add, &[R1, Symbol(0).into(), 0.into(), Symbol(1).into()]).is_err());
    assert!(buffer.push(add, &[R1, Symbol(0).into(), 0.into(), Symbol(0).into()]).is_ok());
    push(&mut buffer, &machine, "JUMP", &[Label(7).into()]);
    assert_eq!(buffer.finish(), Err(BufferError::UnboundLabel(1, Label(7))));
}
