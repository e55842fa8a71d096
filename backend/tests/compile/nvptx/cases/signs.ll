; -mtriple=nvptx64 -mcpu=sm_80
;   in_arithmetic(
;   neg.f32
;   abs.f32
;   observed(
;   xor.b32
;   and.b64
;   or.b32
;   without_nans(
;   neg.f32

define float @in_arithmetic(float %x, float %y) {
  %negated = fneg float %x
  %magnitude = call float @llvm.fabs.f32(float %y)
  %quotient = fdiv float %negated, %magnitude
  ret float %quotient
}

define void @observed(ptr %p, float %x, double %y, <2 x half> %z) {
  %negated = fneg float %x
  store volatile float %negated, ptr %p
  %magnitude = call double @llvm.fabs.f64(double %y)
  store volatile double %magnitude, ptr %p
  %pair = call <2 x half> @llvm.fabs.v2f16(<2 x half> %z)
  %negative = fneg <2 x half> %pair
  store volatile <2 x half> %negative, ptr %p
  ret void
}

define float @without_nans(float %x) {
  %negated = fneg nnan float %x
  ret float %negated
}
