; -mtriple=nvptx64 -mcpu=sm_90 -mattr=+ptx80
;   .reqntid 32, 2
;   .reqnctapercluster 2
;   prefetch.L1
;   prefetch.global.L2::evict_last
;   prefetchu.L1
;   applypriority.global.L2::evict_normal
;   discard.L2
;   ld.volatile.global.u32
;   atom.relaxed.cta.global.add.f32
;   .maxclusterrank 8
;   .callprototype _ (.param .align 16 .b8 _[8]);
;   not .maxntid
;   not .maxclusterrank 4

define ptx_kernel void @k(ptr %p, ptr addrspace(1) %g) #0 {
  call void @llvm.nvvm.prefetch.L1(ptr %p)
  call void @llvm.nvvm.prefetch.global.L2.evict.last(ptr addrspace(1) %g)
  call void @llvm.nvvm.prefetchu.L1(ptr %p)
  call void @llvm.nvvm.applypriority.global.L2.evict.normal(ptr addrspace(1) %g, i64 128)
  call void @llvm.nvvm.discard.L2(ptr %p, i64 128)
  %flag = load atomic volatile i32, ptr addrspace(1) %g syncscope("block") monotonic, align 4
  atomicrmw fadd ptr addrspace(1) %g, float 1.0 syncscope("block") monotonic
  ret void
}

define ptx_kernel void @annotated() {
  ret void
}

define void @call_aligned(ptr %callee) {
  call void %callee({i32, i32} zeroinitializer), !callalign !1
  ret void
}

attributes #0 = { "nvvm.reqntid"="32,2" "nvvm.maxntid"="128" "nvvm.cluster_dim"="2" "nvvm.maxclusterrank"="4" "denormal-fp-math-f32"="preserve-sign" }
!nvvm.annotations = !{!0}
!0 = !{ptr @annotated, !"cluster_max_blocks", i32 8}
!1 = !{i32 65552}
