; -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90
;   .extern .func (.param .b32 func_retval0$) elsewhere();
;   .visible .global .align 4 .u32 later = 7;
;   .visible .global .align 8 .u64 earlier[3] = {generic(later)+4, later, elsewhere};
;   .const .align 1 .u8 _$_str[3] = {104, 105};
;   .global .align 2 .u16 _a_$_b$4 = 1;
;   .global .align 2 .u16 a_$_b = 2;
;   .weak .global .align 1 .u8 packed[9] = {1, 0xFF(later), 0xFF00(later),
;   .extern .shared .align 16 .u8 dynamic[];
;   .common .global .align 8 .u64 zero;
;   (.param .b32 func_retval0$) f(
;   .alias g, f;
;   not unused

@earlier = addrspace(1) global { ptr, ptr addrspace(1), ptr } {
  ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @later to ptr), i64 4), ptr addrspace(1) @later, ptr @elsewhere }
@later = addrspace(1) global i32 7
@.str = private addrspace(4) constant [3 x i8] c"hi\00"
@func_retval0 = internal global i8 0
@a.b = internal global i16 1
@"a_$_b" = internal global i16 2
@packed = weak global <{ i8, ptr addrspace(1) }> <{ i8 1, ptr addrspace(1) @later }>, align 1
@dynamic = external addrspace(3) global [0 x float], align 16
@zero = common global double 0.0
@g = alias i32 (), ptr @f

declare i32 @elsewhere()
declare void @unused()

define i32 @f() {
  %byte = load i8, ptr @func_retval0
  %word = zext i8 %byte to i32
  ret i32 %word
}
