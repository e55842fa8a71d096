; -mtriple=nvptx64 -mcpu=sm_90 -mattr=+ptx83
;   .global .b32 counter;
;   mov.b32 %r
;   , -5; // costs $5
;   mov.b128 %rq1, {
;   { .reg .b128 t; mov.b128 t, %rq1; mov.b128 %rq2, t; }
;   }, %rq2;
;   [func_retval0], 900;

module asm ".global .b32 counter;"

@question = private constant [12 x i8] c"__CUDA_ARCH\00"
declare i32 @__nvvm_reflect(ptr)

define i32 @tied(i32 %x) {
  %sum = call i32 asm "add.s32 $0, $0, ${2:n}; // costs $$$2", "=r,0,n,~{memory}"(i32 %x, i32 5)
  ret i32 %sum
}

define i128 @wide(i128 %x) {
  %same = call i128 asm "{ .reg .b128 t; mov.b128 t, $1; mov.b128 $0, t; }", "=q,q"(i128 %x)
  ret i128 %same
}

define i32 @architecture() {
  %answer = call i32 @__nvvm_reflect(ptr @question)
  ret i32 %answer
}
