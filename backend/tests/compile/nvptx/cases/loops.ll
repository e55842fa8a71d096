; -mtriple=nvptx64 -mcpu=sm_90
;   mul.wide.u32
;   add.s64
;   .pragma "nounroll";
;   +4];
;   +8],
;   bra

define void @f(ptr addrspace(1) %p, i32 %base, i32 %count) {
entry:
  %first = zext i32 %base to i64
  %row = getelementptr i32, ptr addrspace(1) %p, i64 %first
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %odd = or disjoint i32 %i, 1
  %next = add nuw i32 %i, 2
  %from.index = zext i32 %odd to i64
  %to.index = zext i32 %next to i64
  %from = getelementptr i32, ptr addrspace(1) %row, i64 %from.index
  %to = getelementptr i32, ptr addrspace(1) %row, i64 %to.index
  %word = load i32, ptr addrspace(1) %from
  store i32 %word, ptr addrspace(1) %to
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %exit, !llvm.loop !0
exit:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
