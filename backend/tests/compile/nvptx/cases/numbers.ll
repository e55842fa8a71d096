; -mtriple=nvptx64 -mcpu=sm_80
;   exact(
;   mul.rn.f32
;   0f40200000;
;   div.rn.f32
;   relaxed(
;   mul.f32
;   div.full.f32
;   sin.approx.f32
;   ex2.approx.f32
;   flushing(
;   mul.rn.ftz.f32
;   cvt.ftz.f64.f32
;   add.rn.f64

declare float @llvm.sin.f32(float)
declare float @llvm.exp2.f32(float)

define float @exact(float %x) {
  %product = fmul float %x, 2.5
  %quotient = fdiv float %product, %x
  ret float %quotient
}

define float @relaxed(float %x) {
  %product = fmul contract float %x, 2.5
  %quotient = fdiv afn float %product, %x
  %sine = call afn float @llvm.sin.f32(float %quotient)
  %power = call float @llvm.exp2.f32(float %sine)
  ret float %power
}

define double @flushing(float %x) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %product = fmul float %x, 2.5
  %wide = fpext float %product to double
  %sum = fadd double %wide, 1.0
  ret double %sum
}
