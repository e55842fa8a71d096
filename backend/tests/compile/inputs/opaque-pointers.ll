; As LLVM 22 writes it: flags on casts, splats, debug records, and intrinsics without declarations.
target triple = "nvptx64-nvidia-cuda"

%Pair = type { i8, [2 x <2 x half>], i128 }

@counts = addrspace(3) global [64 x i32] poison
@start = global %Pair { i8 7, [2 x <2 x half>] [<2 x half> splat (half 0xH3C00), <2 x half> zeroinitializer], i128 -2 }
@pointers = constant [2 x ptr] [ptr @start, ptr getelementptr inbounds nuw (i8, ptr @start, i64 16)]

define internal fastcc { i1, i33 } @halve(i33 zeroext %number, <3 x bfloat> %weights) unnamed_addr #0 {
  /* A comment with a } in it. */
  %half = lshr exact i33 %number, 1
  %sum = call reassoc bfloat @llvm.vector.reduce.fadd.v3bf16(bfloat 0xR8000, <3 x bfloat> %weights)
  %is_small = fcmp nnan olt bfloat %sum, 1.5
  %flagged = insertvalue { i1, i33 } poison, i1 %is_small, 0
  %pair = insertvalue { i1, i33 } %flagged, i33 %half, 1
  ret { i1, i33 } %pair
}

define ptx_kernel void @k(ptr noalias noundef readonly captures(none) %in, ptr dereferenceable(64) %out, i32 range(i32 0, 9) %count) !dbg !0 {
entry:
  %thread = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    #dbg_value(i32 %thread, !0, !DIExpression(), !0)
  %index = zext nneg i32 %thread to i64
  %whole = load %Pair, ptr @start, align 16, !invariant.load !1
  switch i32 %count, label %other [
    i32 0, label %join
    i32 1, label %join
    i32 5, label %atomics
    i32 -7, label %stop
  ]

stop:
  call void @llvm.trap()
  unreachable

atomics:
  %counter = getelementptr inbounds nuw i32, ptr addrspacecast (ptr addrspace(3) @counts to ptr), i64 %index
  %old = atomicrmw volatile nand ptr %counter, i32 1 syncscope("block") monotonic, align 4
  %swapped = cmpxchg weak ptr %out, i8 1, i8 2 acq_rel acquire
  fence syncscope("device") seq_cst
  %lane = call i32 asm sideeffect "mov.u32 $0, %laneid; // $1", "=r,r"(i32 %old)
  %changed = insertvalue %Pair %whole, <2 x half> <half 1.0, half poison>, 1, 1
  br label %join

other:
  %narrow = trunc nuw i64 %index to i33
  %pair = call fastcc { i1, i33 } @halve(i33 zeroext %narrow, <3 x bfloat> splat (bfloat 0.25))
  %is_small = extractvalue { i1, i33 } %pair, 0
  %wide = extractvalue %Pair %whole, 2
  %quotient = sdiv i128 %wide, 170141183460469231731687303715884105727
  %divided = insertvalue %Pair %whole, i128 %quotient, 2
  %chosen = select i1 %is_small, %Pair %divided, %Pair zeroinitializer
  %addresses = getelementptr double, ptr %in, <2 x i32> <i32 1, i32 3>
  %address = extractelement <2 x ptr> %addresses, i32 %count
  %number = load double, ptr %address
  %rest = frem double %number, 0x3FB999999999999A
  %is_below = icmp samesign ult i32 %thread, %count
  store double %rest, ptr %out
  call void @llvm.memset.p0.i32(ptr align 4 %out, i8 1, i32 %count, i1 false)
  br i1 %is_below, label %join, label %stop

join:
  %result = phi %Pair [ %whole, %entry ], [ %whole, %entry ], [ %changed, %atomics ], [ %chosen, %other ]
  store %Pair %result, ptr %out, align 4
  ret void
}

attributes #0 = { mustprogress noinline memory(argmem: read, inaccessiblemem: none) }

!0 = distinct !DISubprogram(name: "k", flags: DIFlagPrototyped | DIFlagAllCallsDescribed)
!1 = !{}
