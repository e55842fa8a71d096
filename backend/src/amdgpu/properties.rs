//! The attributes, metadata and module flags that are specific to AMDGPU. The parser rejects any other.

use crate::ir::PropertyKind::*;
use crate::ir::Support::*;
use crate::ir::{PropertyRow, PropertyTable};

pub(super) const PROPERTIES: PropertyTable = &[
    PropertyRow::new(
        CallingConvention,
        Honoured,
        "amdgpu_kernel, spir_kernel, amdgpu_ps, amdgpu_vs, amdgpu_gs, amdgpu_es, amdgpu_hs, amdgpu_ls, amdgpu_cs",
    ),
    // The inputs that a function does without.
    PropertyRow::new(
        FunctionString,
        Honoured,
        "amdgpu-no-workitem-id-*, amdgpu-no-workgroup-id-*, amdgpu-no-dispatch-ptr, amdgpu-no-dispatch-id, amdgpu-no-queue-ptr, \
         amdgpu-no-implicitarg-ptr, amdgpu-no-hostcall-ptr, amdgpu-no-heap-ptr, amdgpu-no-multigrid-sync-arg, \
         amdgpu-no-default-queue, amdgpu-no-completion-action, amdgpu-no-flat-scratch-init",
    ),
    PropertyRow::new(
        FunctionString,
        Honoured,
        "target-features, uniform-work-group-size, amdgpu-flat-work-group-size, amdgpu-max-num-workgroups, amdgpu-waves-per-eu, \
         amdgpu-num-vgpr, amdgpu-num-sgpr, amdgpu-implicitarg-num-bytes, amdgpu-lds-size, amdgpu-ieee, amdgpu-dx10-clamp, \
         amdgpu-no-fwd-progress, amdgpu-32bit-address-high-bits, InitialPSInputAddr, device-init, device-fini, no-builtins, \
         no-builtin-printf, runtime-handle",
    ),
    // Hints for scheduling and optimisation, and permissions that the compiler does not use.
    PropertyRow::new(
        FunctionString,
        NoEffect,
        "amdgpu-unsafe-fp-atomics, amdgpu-memory-bound, amdgpu-wave-limiter, amdgpu-wave-priority-threshold, \
         amdgpu-unroll-threshold, amdgpu-nsa-threshold, amdgpu-max-memory-clause, amdgpu-max-memory-cluster-dwords, \
         amdgpu-hard-clause-length-limit, amdgpu-sched-strategy, amdgpu-post-sched-strategy, amdgpu-post-ra-direction, \
         amdgpu-promote-alloca-to-vector-*, amdgpu-prealloc-sgpr-spill-vgprs, amdgpu-expand-waitcnt-profiling",
    ),
    // These concern later processors, PAL, or intrinsics that are rejected.
    PropertyRow::new(
        FunctionString,
        NoEffect,
        "amdgpu-agpr-alloc, amdgpu-no-agpr, amdgpu-tg-split, amdgpu-cluster-dims, amdgpu-no-cluster-id-*, amdgpu-sgpr-hazard-*, \
         amdgpu-expert-scheduling-mode, amdgpu-dynamic-vgpr-block-size=0, amdgpu-gds-size=0, amdgpu-git-ptr-high, \
         amdgpu-color-export, amdgpu-depth-export, amdgpu-no-wwm, amdgpu-no-lds-kernel-id",
    ),
    // It keeps an LDS variable allocated, which `amdgpu-lds-size` already covers.
    PropertyRow::new(OperandBundle, NoEffect, "ExplicitUse"),
    PropertyRow::new(
        GlobalMetadata,
        Honoured,
        "kernel_arg_name, kernel_arg_type, kernel_arg_base_type, kernel_arg_type_qual, kernel_arg_access_qual, \
         reqd_work_group_size, work_group_size_hint, vec_type_hint, associated, absolute_symbol",
    ),
    PropertyRow::new(
        InstructionMetadata,
        Honoured,
        "amdgpu.no.remote.memory, amdgpu.no.fine.grained.memory, noalias.addrspace",
    ),
    // No floating-point atomic instruction that flushes is selected. The others are hints and the results of LLVM's analyses.
    PropertyRow::new(
        InstructionMetadata,
        NoEffect,
        "amdgpu.ignore.denormal.mode, amdgpu.noclobber, amdgpu.uniform, amdgpu.last.use, amdgpu.expected.active.lanes, \
         structurizecfg.uniform",
    ),
    PropertyRow::new(NamedMetadata, Honoured, "llvm.printf.fmts, opencl.ocl.version"),
    PropertyRow::new(ModuleFlag, Honoured, "amdhsa_code_object_version, amdgpu_code_object_version, openmp"),
    // The front end has applied the first. Buffer accesses are never merged, which meets every out-of-bounds mode.
    PropertyRow::new(
        ModuleFlag,
        NoEffect,
        "amdgpu_printf_kind, amdgpu_hostcall, amdgpu-libcall-have-fast-pow, amdgpu.buffer.oob.mode, amdgpu.tbuffer.oob.mode",
    ),
];
