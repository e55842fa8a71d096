; -mtriple=nvptx64 -mcpu=sm_80
;   tanh.approx.f32
;   not rcp
;   not @%p
; -mtriple=nvptx64 -mcpu=sm_60
;   rcp.rn.f32
;   not tanh
; -mtriple=nvptx64 -mcpu=sm_50
;   not tanh
;   not rcp

@question = private constant [12 x i8] c"__CUDA_ARCH\00"
declare i32 @llvm.nvvm.reflect(ptr)
declare float @llvm.tanh.f32(float)

define float @f(float %x) {
entry:
  %architecture = call i32 @llvm.nvvm.reflect(ptr @question)
  %is.recent = icmp sge i32 %architecture, 750
  br i1 %is.recent, label %recent, label %older
recent:
  %fast = call afn float @llvm.tanh.f32(float %x)
  br label %exit
older:
  switch i32 %architecture, label %exit [i32 600, label %pascal
                                         i32 610, label %pascal]
pascal:
  %slow = fdiv float 1.0, %x
  br label %exit
exit:
  %result = phi float [%fast, %recent], [%x, %older], [%slow, %pascal]
  ret float %result
}
