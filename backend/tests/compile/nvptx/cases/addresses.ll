; -mtriple=nvptx64 -mcpu=sm_20
;   ld.shared.s8
;   [%rd
;   ld.global.v4.f32
;   st.global.v2.f32
;   st.global.v2.f32
;   cvta.shared.u64
;   [table+-4]
;   not cvt.u64.u32
; -mtriple=nvptx64 -mcpu=sm_20 -nvptx-short-ptr
;   ld.shared.s8
;   [%r1+-3]
;   cvt.u64.u32
;   cvta.shared.u64
; -mtriple=nvptx -mcpu=sm_20
;   .address_size 32
;   cvta.shared.u32
;   not %rd

@table = addrspace(1) global [4 x i32] zeroinitializer

define i32 @byte(ptr addrspace(3) %p) {
  %before = getelementptr i8, ptr addrspace(3) %p, i32 -3
  %byte = load i8, ptr addrspace(3) %before
  %word = sext i8 %byte to i32
  ret i32 %word
}

define void @vector(ptr addrspace(1) %from, ptr addrspace(1) %to) {
  %all = load <4 x float>, ptr addrspace(1) %from
  store <4 x float> %all, ptr addrspace(1) %to, align 8
  ret void
}

define ptr @generic(ptr addrspace(3) %p) {
  %generic = addrspacecast ptr addrspace(3) %p to ptr
  ret ptr %generic
}

define ptr addrspace(1) @before_the_start() {
  store i32 0, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @table, i32 -1)
  ret ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @table, i32 -2)
}
