; -mtriple=nvptx64 -mcpu=sm_90 -mattr=+ptx86
;   cvta.shared.u64
;   cvta.to.shared::cluster.u64
;   mbarrier.arrive.shared.b64 %
;   mbarrier.arrive.release.cluster.shared::cluster.b64 _, [
;   mbarrier.arrive_drop.relaxed.cta.shared.b64 %
;   mbarrier.test_wait.shared.b64
;   mbarrier.try_wait.parity.acquire.cluster.shared.b64
;   mbarrier.try_wait.relaxed.cta.shared.b64

define void @f(ptr addrspace(3) %barrier, i32 %count) {
  %remote = addrspacecast ptr addrspace(3) %barrier to ptr addrspace(7)
  %state = call i64 @llvm.nvvm.mbarrier.arrive.scope.cta.space.cta(ptr addrspace(3) %barrier, i32 %count)
  call void @llvm.nvvm.mbarrier.arrive.scope.cluster.space.cluster(ptr addrspace(7) %remote, i32 1)
  %dropped = call i64 @llvm.nvvm.mbarrier.arrive.drop.relaxed.scope.cta.space.cta(ptr addrspace(3) %barrier, i32 2)
  %first = call i1 @llvm.nvvm.mbarrier.test.wait.scope.cta.space.cta(ptr addrspace(3) %barrier, i64 %state)
  %second = call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cluster.space.cta(ptr addrspace(3) %barrier, i32 0)
  %third = call i1 @llvm.nvvm.mbarrier.try.wait.relaxed.scope.cta.space.cta(ptr addrspace(3) %barrier, i64 %dropped)
  ret void
}
