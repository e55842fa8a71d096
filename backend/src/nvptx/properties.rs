//! The attributes, metadata and module flags that are specific to NVPTX. The parser rejects any other.

use crate::ir::PropertyKind::*;
use crate::ir::Support::*;
use crate::ir::{PropertyRow, PropertyTable};

pub(super) const PROPERTIES: PropertyTable = &[
    PropertyRow::new(CallingConvention, Honoured, "ptx_kernel, spir_kernel, amdgpu_kernel"),
    PropertyRow::new(
        FunctionString,
        Honoured,
        "nvvm.maxntid, nvvm.reqntid, nvvm.minctasm, nvvm.maxnreg, nvvm.cluster_dim, nvvm.maxclusterrank, \
         nvvm.blocksareclusters, nvptx-f32ftz, unsafe-fp-math",
    ),
    // As in llc, `-mcpu` and `-mattr` select the features of the whole module.
    PropertyRow::new(FunctionString, NoEffect, "target-features, nvptx-libcall-callee"),
    // MLIR leaves this marker beside `ptx_kernel`.
    PropertyRow::new(FunctionString, NoEffect, "nvvm.kernel"),
    // PTX has no sections for code or data, no symbol visibility, and no registers for parameters.
    PropertyRow::new(GlobalKeyword, NoEffect, "section, hidden, protected"),
    PropertyRow::new(ParameterKeyword, NoEffect, "inreg"),
    PropertyRow::new(ParameterString, Honoured, "nvvm.grid_constant"),
    PropertyRow::new(InstructionMetadata, Honoured, "callalign, noalias.addrspace"),
    PropertyRow::new(NamedMetadata, Honoured, "nvvm.annotations"),
    PropertyRow::new(
        NvvmAnnotation,
        Honoured,
        "kernel, maxntid, maxntidx, maxntidy, maxntidz, reqntid, reqntidx, reqntidy, reqntidz, minctasm, maxnreg, cluster_dim_x, \
         cluster_dim_y, cluster_dim_z, maxclusterrank, cluster_max_blocks, grid_constant, align, managed, texture, surface, \
         sampler, rdoimage, wroimage, rdwrimage",
    ),
    PropertyRow::new(ModuleFlag, Honoured, "nvvm-reflect-ftz, nvvm-reflect-prec-sqrt, nvvm-reflect-prec-div"),
];
