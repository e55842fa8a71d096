; As LLVM 11 writes it: typed pointers, a bare byval, constant expressions, and a kernel by annotation.
source_filename = "list.c"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"

%struct.Node = type { i32, %struct.Node*, %"struct.Pair<é>" }
%"struct.Pair<é>" = type <{ i8, i64 }>
%struct.Hidden = type opaque

$sum = comdat any

@table = internal addrspace(1) constant [4 x i16] [i16 1, i16 -2, i16 3, i16 4], align 2
@text = private unnamed_addr addrspace(4) constant [4 x i8] c"a\22\\\00", align 1
@tile = internal addrspace(3) global [8 x [4 x float]] undef, align 16
@second = addrspace(1) global i16 addrspace(1)* getelementptr inbounds ([4 x i16], [4 x i16] addrspace(1)* @table, i64 0, i64 1)
@llvm.used = appending global [1 x i8*] [i8* bitcast (i32 (%struct.Node*)* @sum to i8*)], section "llvm.metadata"

declare i32 @vprintf(i8*, i8*)
declare void @touch(%struct.Hidden*, void (i32)*)
declare void @llvm.memcpy.p0i8.p0i8.i64(i8* nocapture, i8* nocapture readonly, i64, i1 immarg) #1
declare void @llvm.lifetime.start.p0i8(i64 immarg, i8* nocapture) #1
declare void @llvm.dbg.value(metadata, metadata, metadata)
declare i32 @llvm.experimental.vector.reduce.add.v4i32(<4 x i32>)

define linkonce_odr dso_local i32 @sum(%struct.Node* byval align 8 %first) #0 comdat {
entry:
  br label %"next node"

"next node":                                      ; preds = %entry, %"next node"
  %node = phi %struct.Node* [ %first, %entry ], [ %rest, %"next node" ]
  %total = phi i32 [ ptrtoint ([4 x i16] addrspace(1)* @table to i32), %entry ], [ %more, %"next node" ]
  %place = getelementptr inbounds %struct.Node, %struct.Node* %node, i64 0, i32 0
  %own = load i32, i32* %place, align 8, !tbaa !2
  %more = add nsw i32 %own, %total
  call void @llvm.dbg.value(metadata i32 %more, metadata !3, metadata !DIExpression(DW_OP_deref))
  %link = getelementptr inbounds %struct.Node, %struct.Node* %node, i64 0, i32 1
  %rest = load %struct.Node*, %struct.Node** %link
  %is_last = icmp eq %struct.Node* %rest, null
  br i1 %is_last, label %0, label %"next node", !llvm.loop !3

0:
  ret i32 %more

never:
  %cycle = add i32 %cycle, 1
  br label %0
}

define void @k(%struct.Node* %in, <4 x i32>* %out) {
  %copy = alloca %struct.Node, align 8
  %1 = bitcast %struct.Node* %copy to i8*
  %2 = bitcast %struct.Node* %in to i8*
  call void @llvm.lifetime.start.p0i8(i64 32, i8* nonnull %1) #1
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* align 8 %1, i8* align 8 %2, i64 32, i1 false)
  %3 = tail call i32 @sum(%struct.Node* byval align 8 %copy) nounwind
  call i32 @vprintf(i8* addrspacecast (i8 addrspace(4)* getelementptr ([4 x i8], [4 x i8] addrspace(4)* @text, i64 0, i64 0) to i8*), i8* null)
  %5 = load <4 x i32>, <4 x i32>* %out
  %6 = call i32 @llvm.experimental.vector.reduce.add.v4i32(<4 x i32> %5)
  %7 = sitofp i32 %6 to float
  store volatile float %7, float* getelementptr ([8 x [4 x float]],
      [8 x [4 x float]]* addrspacecast ([8 x [4 x float]] addrspace(3)* @tile to [8 x [4 x float]]*), i64 0, i64 1, i64 2)
  %8 = insertelement <4 x i32> <i32 1, i32 undef, i32 3, i32 4>, i32 %3, i64 1
  store <4 x i32> %8, <4 x i32>* %out, align 16
  ret void
}

attributes #0 = { noinline nounwind alignstack=8 "frame-pointer"="all" }
attributes #1 = { argmemonly nounwind willreturn }

!nvvm.annotations = !{!0, !1}
!0 = !{void (%struct.Node*, <4 x i32>*)* @k, !"kernel", i32 1}
!1 = !{void (%struct.Node*, <4 x i32>*)* @k, !"maxntidx", i32 64}
!2 = !{!"int ; }", null}
!3 = distinct !{!3}
