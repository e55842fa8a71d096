//! Classifies the target-independent properties of LLVM IR, and rejects those that no table lists.

use super::Input;
use crate::error::{Error, Location, Result};
use crate::ir::PropertyKind::{self, *};
use crate::ir::Support::*;
use crate::ir::{PropertyIndex, PropertyRow, PropertyTable};

/// What holds on every target, unless the target's own table says otherwise.
const SHARED_PROPERTIES: PropertyTable = &[
    // These may use any convention, so they use the default one.
    PropertyRow::new(CallingConvention, NoEffect, "ccc, fastcc, coldcc, ptx_device, spir_func"),
    PropertyRow::new(FunctionKeyword, Honoured, "denormal_fpenv"),
    // Facts and hints for an optimiser. No pass inlines, duplicates or moves a call, so every call counts as `convergent`.
    PropertyRow::new(
        FunctionKeyword,
        NoEffect,
        "nounwind, convergent, memory, mustprogress, nofree, norecurse, nosync, willreturn, nocallback, speculatable, \
         nocreateundeforpoison, noreturn, noinline, alwaysinline, inlinehint, flatten, noipa, nooutline, nomerge, noduplicate, \
         nodivergencesource, readnone, readonly, writeonly, argmemonly, inaccessiblememonly, inaccessiblemem_or_argmemonly, \
         builtin, nobuiltin, cold, hot, optsize, minsize, optnone, optdebug, optforfuzzing, allockind, allocsize, vscale_range, \
         null_pointer_is_valid, strictfp, noimplicitfloat",
    ),
    // Options for the stack and the linker of a CPU, and for instrumentation that the optimiser inserts.
    PropertyRow::new(
        FunctionKeyword,
        NoEffect,
        "uwtable, nonlazybind, noredzone, alignstack, ssp, sspstrong, sspreq, nocf_check, noprofile, skipprofile, \
         nosanitize_bounds, nosanitize_coverage, disable_sanitizer_instrumentation, coro_elide_safe, \
         coro_only_destroy_when_complete, sanitize_address, sanitize_hwaddress, sanitize_memory, sanitize_thread, sanitize_type, \
         sanitize_numerical_stability, sanitize_realtime, sanitize_realtime_blocking, sanitize_alloc_token",
    ),
    PropertyRow::new(
        FunctionKeyword,
        Rejected,
        "naked, returns_twice, preallocated, presplitcoroutine, jumptable, safestack, shadowcallstack, sanitize_memtag, \
         speculative_load_hardening, fn_ret_thunk_extern, hybrid_patchable",
    ),
    PropertyRow::new(FunctionString, Honoured, "denormal-fp-math, denormal-fp-math-f32, target-cpu"),
    // Permissions to compute less exactly.
    PropertyRow::new(
        FunctionString,
        NoEffect,
        "no-trapping-math, unsafe-fp-math, no-infs-fp-math, no-nans-fp-math, no-signed-zeros-fp-math, approx-func-fp-math, \
         less-precise-fpmad, correctly-rounded-divide-sqrt-fp-math, reciprocal-estimates, fp-contract-model",
    ),
    // Facts and hints for an optimiser.
    PropertyRow::new(
        FunctionString,
        NoEffect,
        "no-builtins, no-builtin-*, alloc-family, alloc-variant-zeroed, modular-format, vector-function-abi-variant, \
         min-legal-vector-width, prefer-vector-width, tune-cpu, nooutline, null-pointer-is-valid, no-jump-tables, \
         disable-tail-calls, no-inline-line-tables, profile-sample-accurate, use-sample-profile, \
         sample-profile-suffix-elision-policy, uniform-work-group-size, llvm.assume, kernel, omp_target_num_teams, \
         omp_target_thread_limit, sycl-module-id, polly.skip.fn, dontcall-warn, warn-stack-size",
    ),
    // Options for the stack and the linker of a CPU.
    PropertyRow::new(
        FunctionString,
        NoEffect,
        "frame-pointer, no-frame-pointer-elim, no-frame-pointer-elim-non-leaf, stack-protector-buffer-size, ssp-buffer-size, \
         probe-stack, stack-probe-size, no-stack-arg-probe, stackrealign, no-realign-stack, relocation-model, use-soft-float=false",
    ),
    PropertyRow::new(
        ParameterKeyword,
        Honoured,
        "signext, zeroext, inreg, byval, byref, align, alignstack, noalias, readonly, readnone, writeonly",
    ),
    PropertyRow::new(
        ParameterKeyword,
        NoEffect,
        "noundef, captures, nocapture, nonnull, range, dereferenceable, dereferenceable_or_null, nofree, nofpclass, writable, \
         initializes, dead_on_unwind, dead_on_return, sret, returned, immarg, elementtype, allocalign, allocptr, noext, nest, \
         swiftself",
    ),
    PropertyRow::new(ParameterKeyword, Rejected, "inalloca, preallocated, swifterror, swiftasync"),
    PropertyRow::new(
        GlobalKeyword,
        Honoured,
        "default, hidden, protected, addrspace, externally_initialized, section, align",
    ),
    // The symbols of a comdat are weak or local, so a linker merges them without it. Nothing unwinds, so no personality runs.
    PropertyRow::new(
        GlobalKeyword,
        NoEffect,
        "dso_local, dso_preemptable, dllimport, dllexport, unnamed_addr, local_unnamed_addr, comdat, personality, prefalign, code_model, \
         no_sanitize_address, no_sanitize_hwaddress, sanitize_address_dyninit",
    ),
    PropertyRow::new(GlobalKeyword, Rejected, "thread_local, ifunc, partition, gc, prefix, prologue, sanitize_memtag"),
    // No global is ever removed.
    PropertyRow::new(ReservedVariable, NoEffect, "llvm.used, llvm.compiler.used, llvm.global.annotations"),
    // Nothing would call these functions.
    PropertyRow::new(ReservedVariable, Rejected, "llvm.global_ctors, llvm.global_dtors"),
    // The assumptions of `llvm.assume`.
    PropertyRow::new(
        OperandBundle,
        NoEffect,
        "ignore, align, cold, dereferenceable, dereferenceable_or_null, nonnull, noundef, separate_storage",
    ),
    PropertyRow::new(
        GlobalMetadata,
        NoEffect,
        "dbg, srcloc, prof, type, vcall_visibility, callback, callgraph, guid, annotation, section_prefix, inline_history, \
         block.uniformity.profile, kernel_arg_*, reqd_work_group_size, work_group_size_hint, vec_type_hint",
    ),
    PropertyRow::new(InstructionMetadata, Honoured, "invariant.load, llvm.loop"),
    // Facts about values and memory, and permissions to relax an operation.
    PropertyRow::new(
        InstructionMetadata,
        NoEffect,
        "tbaa, noundef, range, noalias, alias.scope, tbaa.struct, nonnull, align, dereferenceable, dereferenceable_or_null, \
         nofpclass, nofree, captures, invariant.group, noalias.addrspace, callees, callee_type, call_target, fpmath, mmra, \
         llvm.access.group, llvm.mem.parallel_loop_access",
    ),
    // Debug information, profiles and performance hints.
    PropertyRow::new(
        InstructionMetadata,
        NoEffect,
        "dbg, DIAssignID, srcloc, heapallocsite, annotation, inline_history, prof, misexpect, memprof, callsite, irr_loop, \
         unpredictable, make.implicit, nontemporal, mem.cache_hint, block.uniformity.profile, nosanitize, alloc_token, \
         coro.outside.frame, stack-protector",
    ),
    PropertyRow::new(NamedMetadata, Honoured, "llvm.module.flags"),
    PropertyRow::new(
        NamedMetadata,
        NoEffect,
        "llvm.ident, llvm.commandline, llvm.dbg.cu, llvm.debugify, llvm.errno.tbaa, opencl.*, nvvmir.version, omp_offload.info",
    ),
    // Debug information, the front end's types, and options for the optimiser and for the code of a CPU.
    PropertyRow::new(
        ModuleFlag,
        NoEffect,
        "Debug Info Version, Dwarf Version, DWARF64, CodeView, debug-info-assignment-tracking, SDK Version, wchar_size, \
         min_enum_size, openmp, openmp-device, nosanitize_address, ProfileSummary, CG Profile, ThinLTO, UnifiedLTO, LTOPostLink, \
         EnableSplitLTOUnit, Virtual Function Elim, StrictVTablePointers, StrictVTablePointersRequirement, PIC Level, PIE Level, \
         Code Model, Large Data Threshold, RtLibUseGOT, direct-access-external-data, frame-pointer, uwtable",
    ),
];

/// What a module says of its processor does not apply if it is compiled for another architecture.
const RETARGETED_PROPERTIES: PropertyTable =
    &[PropertyRow::new(FunctionString, NoEffect, "target-cpu, target-features")];

/// The index for a target's table. `is_retargeted` says whether the module's triple names another architecture.
pub fn build_property_index(target_table: PropertyTable, is_retargeted: bool) -> PropertyIndex {
    let overrides = if is_retargeted { RETARGETED_PROPERTIES } else { &[] };
    PropertyIndex::new(overrides.iter().chain(target_table).chain(SHARED_PROPERTIES))
}

impl Input<'_> {
    /// Whether the property `name` is honoured rather than without effect. If it is neither, an error at `location`.
    pub(super) fn check_property(
        &self,
        kind: PropertyKind,
        name: &str,
        value: &str,
        location: Location,
    ) -> Result<bool> {
        match self.properties.find_support(kind, name, value) {
            Some(Honoured) => Ok(true),
            Some(NoEffect) => Ok(false),
            Some(Rejected) | None => Err(Error::unsupported(location, describe_property(kind, name, value))),
        }
    }
}

/// The kind of a property, and its spelling in the input.
fn describe_property(kind: PropertyKind, name: &str, value: &str) -> String {
    match kind {
        FunctionString | ParameterString | VariableString if !value.is_empty() => {
            format!("{kind} `\"{name}\"=\"{value}\"`")
        }
        FunctionString | ParameterString | VariableString | OperandBundle => format!("{kind} `\"{name}\"`"),
        GlobalMetadata | InstructionMetadata | NamedMetadata => format!("{kind} `!{name}`"),
        _ => format!("{kind} `{name}`"),
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;
    use crate::Options;
    use crate::amdgpu::Amdgpu;
    use crate::machine::Machine;
    use crate::nvptx::Nvptx;

    const FIRST_HEADING: &str = "## Every target\n";

    fn format_table(rows: PropertyTable) -> String {
        let mut text = String::from("\n| Kind | Treatment | Names |\n|---|---|---|\n");
        for row in rows {
            let treatment = match row.support {
                Honoured => "Honoured",
                NoEffect => "No effect",
                Rejected => "Rejected",
            };
            let names: Vec<_> = row.patterns().map(|pattern| format!("`{pattern}`")).collect();
            // Long rows continue on further lines.
            let mut lines = vec![String::new()];
            for name in names {
                match lines.last_mut() {
                    Some(line) if line.is_empty() => *line = name,
                    Some(line) if line.len() + name.len() < 100 => write!(line, ", {name}").unwrap(),
                    _ => lines.push(name),
                }
            }
            for (index, line) in lines.iter().enumerate() {
                let labels = if index == 0 { format!(" {} | {treatment} ", row.kind) } else { " | ".into() };
                writeln!(text, "|{labels}| {line} |").unwrap();
            }
        }
        text
    }

    /// Set `UPDATE_SNAPSHOTS` to accept a change.
    #[test]
    fn documentation_lists_every_property() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/ir-properties.md");
        let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        let (introduction, _) = page.split_once(FIRST_HEADING).unwrap();
        let expected = format!(
            "{introduction}{FIRST_HEADING}{}\n## NVPTX\n{}\n## AMDGPU\n{}",
            format_table(SHARED_PROPERTIES),
            format_table(Nvptx::new(&Options::default(), "nvptx64").unwrap().property_table()),
            format_table(Amdgpu::new(&Options::default(), "amdgcn").unwrap().property_table()),
        );
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(path, expected).unwrap();
        } else {
            assert!(page == expected, "{path} is out of date: run this test with UPDATE_SNAPSHOTS=1");
        }
    }
}
