; -mtriple=nvptx64-nvidia-cuda -mcpu=sm_80 -mattr=+ptx77
;   .visible .func (.param .align 2 .b8 func_retval0[2]) scalars(
;   .param .b32 scalars_param_0,
;   .param .b64 scalars_param_1,
;   .param .align 16 .b8 scalars_param_2[16],
;   .param .align 2 .b8 scalars_param_3[2]
;   .visible .entry launch(
;   .param .u8 launch_param_0,
;   .param .align 8 .b8 launch_param_1[16],
;   .maxntid 256, 2
;   .maxnreg 40
;   cvta.to.global.u64
;   ld.global.nc.u32
;   ld.param.u32
;   st.global.u32
;   .entry shares(
;   cvta.param.u64
;   .entry old(
;   .reqntid 8, 1, 2
;   not .local
; -mtriple=nvptx64-nvidia-cuda -mcpu=sm_60
;   .entry shares(
;   .local .align 8 .b8 __local0[16];
;   cvta.local.u64
; -mtriple=nvptx64-nvidia-nvcl -mcpu=sm_60
;   .target sm_60, texmode_independent
;   .param .u64 .ptr .shared .align 8 opencl_param_0,
;   .param .u64 .ptr .texref opencl_param_1
;   not cvta.to.global
; -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90
;   .entry clustered()
;   .explicitcluster
;   .reqnctapercluster 2, 1, 1
;   .entry sized_at_launch()
;   .explicitcluster
;   not .reqnctapercluster 0

%pair = type { i64, i32 }

declare void @take(ptr)

define half @scalars(i1 %flag, i33 %odd, i128 %wide, half %small) {
  ret half %small
}

define ptx_kernel void @launch(i8 %byte, ptr byval(%pair) %pair, ptr noalias readonly %in, ptr %out) "nvvm.maxntid"="256,2" "nvvm.maxnreg"="40" {
  %first = load i32, ptr %in
  %field = getelementptr %pair, ptr %pair, i32 0, i32 1
  %second = load i32, ptr %field
  %sum = add i32 %first, %second
  store i32 %sum, ptr %out
  ret void
}

define ptx_kernel void @shares(ptr byval(%pair) "nvvm.grid_constant" %pair) {
  call void @take(ptr %pair)
  ret void
}

define void @old() {
  ret void
}

define ptx_kernel void @opencl(ptr addrspace(3) align 8 %scratch, i64 %image) {
  ret void
}

define ptx_kernel void @clustered() "nvvm.cluster_dim"="2,1,1" {
  ret void
}

define ptx_kernel void @sized_at_launch() "nvvm.cluster_dim"="0,0,0" {
  ret void
}

define void @empty(ptr byval({}) %nothing, {} %none, <3 x i1> %bits) {
  call void @empty(ptr byval({}) null, {} %none, <3 x i1> %bits)
  ret void
}

!nvvm.annotations = !{!0, !1}
!1 = !{ptr @opencl, !"rdoimage", i32 1}
!0 = !{ptr @old, !"kernel", i32 1, !"reqntidx", i32 8, !"reqntidz", i32 2}
