; -mtriple=nvptx64 -mcpu=sm_90
;   ld.acquire.cta.global.u32
;   fence.sc.sys;
;   st.release.sys.shared.u32
;   atom.relaxed.gpu.global.add.u32
;   atom.acq_rel.cluster.global.cas.b64
;   fence.acq_rel.cta;
;   ld.volatile.global.u32
;   st.local.u32
; -mtriple=nvptx64 -mcpu=sm_60
;   ld.volatile.global.u32
;   membar.cta;
;   membar.sys;
;   st.volatile.shared.u32
;   atom.gpu.global.add.u32
;   membar.gl;
;   atom.gpu.global.cas.b64
;   membar.gl;
;   membar.cta;
; -mtriple=nvptx64 -mcpu=sm_35
;   atom.global.add.u32

define void @f(ptr addrspace(1) %global, ptr addrspace(3) %shared, ptr addrspace(5) %local) {
  %first = load atomic i32, ptr addrspace(1) %global syncscope("block") acquire, align 4
  store atomic i32 %first, ptr addrspace(3) %shared seq_cst, align 4
  atomicrmw add ptr addrspace(1) %global, i32 1 syncscope("device") monotonic
  cmpxchg ptr addrspace(1) %global, i64 1, i64 2 syncscope("cluster") acq_rel monotonic
  fence syncscope("singlethread") seq_cst
  fence syncscope("block") release
  %second = load volatile i32, ptr addrspace(1) %global
  store volatile i32 %second, ptr addrspace(5) %local
  ret void
}
