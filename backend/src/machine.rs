//! The border between the shared passes and a target.
//!
//! Each function goes through these steps, on any thread:
//!
//! 1. The parser makes generic instructions.
//! 2. [`Machine::lower`] sees each of them once and applies the ABI. What it builds may have any type.
//! 3. Shared passes infer address spaces and expand `switch`, memory intrinsics and missing atomics.
//! 4. The legalizer folds, and rewrites whatever the description cannot select; it asks [`Machine::legalize`] first.
//! 5. [`Machine::before_selection`].
//! 6. The matcher selects. Target instructions, and calls, returns and inline assembly that `lower` kept, pass through.
//! 7. [`Emitter::emit`] gets SSA form with a class on every register, and makes the function's code. It may use
//!    the shared `phis::eliminate` and `layout::remove_jumps_to_next`.
//!
//! [`Emitter::link`] then joins the functions' code and the globals into the output file.

use tdl_runtime::{MemoryAccess, Operation, RegisterClass, Subtarget, Symbol, Target, ValueType};

use crate::error::Result;
use crate::ir::{Builder, Function, InstructionId, Layout, Module, Outcome, PropertyTable, Value};
use crate::parse::Input;

/// What the shared passes need to know of a target.
pub trait Machine: Sync {
    /// The description's tables.
    fn target(&self) -> &'static Target<'static>;

    /// The processor's features.
    fn subtarget(&self) -> &Subtarget;

    /// Sizes and address spaces.
    fn layout(&self) -> Layout;

    /// Whether a module's data layout may give the pointers of `space` this width instead of that in [`Self::layout`].
    fn supports_pointer_width(&self, _space: u32, _bits: u32) -> bool {
        false
    }

    /// The attributes, metadata and other named properties that the target honours or knows to have no effect.
    fn property_table(&self) -> PropertyTable;

    /// Runs once, when everything but the function bodies has been parsed.
    fn prepare_module(&self, _input: &mut Input<'_>) -> Result<()> {
        Ok(())
    }

    /// The class of a value that no instruction constrains, such as a phi's. A type without one is illegal,
    /// and the legalizer removes it. A pointer is asked for as the integer of its width.
    fn register_class(&self, ty: ValueType, is_divergent: bool) -> Option<RegisterClass>;

    /// Whether one instruction may make an access at its alignment. If not, the legalizer splits it.
    fn is_aligned(&self, access: &MemoryAccess) -> bool {
        access.alignment >= access.memory_type.bits().div_ceil(8)
    }

    /// How many bits an intrinsic's unsigned result needs at most, if fewer than its type has.
    fn result_width(&self, _intrinsic: Operation) -> Option<u32> {
        None
    }

    /// Runs on the function as the parser made it.
    fn before_lowering(&self, _module: &Module, _function: &mut Function) -> Result<()> {
        Ok(())
    }

    /// Applies the ABI to an instruction: `Arguments` and `DynamicAlloca` must go; `Call`, `Return` and
    /// `InlineAssembly` may stay if their operands have legal types. See [`Function::rewrite`].
    fn lower(&self, module: &Module, builder: &mut Builder<'_>, id: InstructionId) -> Result<Outcome>;

    /// Whether an `atomicrmw` may become an atomic instruction. If not, it becomes a compare-and-swap loop.
    fn allows_native_atomic(&self, _module: &Module, _function: &Function, _id: InstructionId) -> bool {
        true
    }

    /// May build a target operation in place of an `atomicrmw` or `cmpxchg`, once its address space is inferred. Returns the old value.
    fn build_target_atomic(&self, _module: &Module, _builder: &mut Builder<'_>, _id: InstructionId) -> Option<Value> {
        None
    }

    /// Applies the input denormal mode to an operand of an expanded floating-point `atomicrmw`, if the arithmetic does not.
    fn flush_atomic_operand(&self, _module: &Module, _builder: &mut Builder<'_>, operand: Value) -> Value {
        operand
    }

    /// If the atomic instruction for an `atomicrmw` or `cmpxchg` would fail on the stack, builds an `i1` that says whether
    /// the address is there. Where it is, a plain load and store take the place of the instruction.
    fn build_stack_address_test(
        &self,
        _module: &Module,
        _builder: &mut Builder<'_>,
        _id: InstructionId,
    ) -> Result<Option<Value>> {
        Ok(None)
    }

    /// May rewrite a generic instruction that the description cannot select, before the shared methods are tried.
    /// What it builds is legalized in turn. It must not start blocks.
    fn legalize(&self, _module: &Module, _builder: &mut Builder<'_>, _id: InstructionId) -> Result<Outcome> {
        Ok(Outcome::Keep)
    }

    /// Runs on legal generic instructions, just before selection.
    fn before_selection(&self, _module: &Module, _function: &mut Function) -> Result<()> {
        Ok(())
    }

    /// Whether the target itself puts leaves in registers and copies values between classes, after selection.
    /// If so, selected instructions may have leaves as inputs, and a value that no instruction constrains has no class.
    fn places_operands(&self) -> bool {
        false
    }

    /// Runs on selected instructions, as the last part of selection.
    fn after_selection(&self, _module: &Module, _function: &mut Function) -> Result<()> {
        Ok(())
    }
}

/// A target's last steps, from selected instructions to a file.
pub trait Emitter: Machine {
    /// One function's text or bytes, with whatever [`link`](Self::link) must know of it.
    type Code: Send;

    /// Finishes and prints or encodes a selected function.
    fn emit(&self, module: &Module, function: Function) -> Result<Self::Code>;

    /// Makes the output file from the code of every defined function, in the module's order.
    fn link(&self, module: &Module, functions: Vec<(Symbol, Self::Code)>) -> Result<Vec<u8>>;
}
