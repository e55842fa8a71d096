; -mtriple=nvptx64 -mcpu=sm_50
;   bfi.b32
;   , 4, 8;
;   bfe.s32
;   , 11, 12;
;   shf.l.wrap.b32
;   prmt.b32
;   brev.b32
;   clz.b32
;   popc.b32
;   selp.b32
;   not .reg .b32 %count;
; -mtriple=nvptx64 -mcpu=sm_20
;   .reg .b32 %count;
;   not shf

declare i32 @llvm.fshl.i32(i32, i32, i32)
declare i32 @llvm.bswap.i32(i32)
declare i32 @llvm.cttz.i32(i32, i1)
declare i32 @llvm.ctpop.i32(i32)

define i32 @f(i32 %a, i32 %b, i1 %c) {
  %kept = and i32 %a, -4081
  %shifted = shl i32 %b, 4
  %field = and i32 %shifted, 4080
  %inserted = or i32 %kept, %field
  %top = shl i32 %inserted, 9
  %extracted = ashr i32 %top, 20
  %rotated = call i32 @llvm.fshl.i32(i32 %extracted, i32 %extracted, i32 %b)
  %swapped = call i32 @llvm.bswap.i32(i32 %rotated)
  %zeros = call i32 @llvm.cttz.i32(i32 %swapped, i1 false)
  %ones = call i32 @llvm.ctpop.i32(i32 %zeros)
  %chosen = select i1 %c, i32 %ones, i32 7
  ret i32 %chosen
}
