; What LLVM 23 added to the language, with a data layout, attributes and metadata.
target datalayout = "e-p3(shared):32:32-pz6:32:32-i64:64-i128:128-v16:16-v32:32-a:0:64-n16:32:64"

module asm(target_features: "+ptx80", target_cpu: "sm_90")
  "// first line"
  "// second line"

$scale = comdat any

@literals = global { half, bfloat, float, double } { half f0x3C01, bfloat +qnan, float -0x1.8p+1, double -snan(0x5) }, !guid !0
@cell = internal addrspace("shared") global b32 undef, no_sanitize_address

define linkonce_odr float @scale(float nofpclass(nan) %x) #0 comdat personality ptr null {
  %product = fmul contract float %x, 1.000000e-01
  %sum = invoke float @scale(float %product) to label %normal unwind label %pad
normal:
  ret float %sum
pad:
  %exception = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %exception
}

define ptx_kernel void @update(ptr captures(none) %data, <4 x i33> %packed) denormal_fpenv(ieee|ieee) {
  call void @llvm.assume(i1 true) [ "align"(ptr %data, i64 32) ]
  %old = atomicrmw elementwise add ptr %data, <2 x i32> splat (i32 1) monotonic, align 8
  %bytes = load b32, ptr addrspace(3) @cell, !noundef !{}
  %bits = bitcast b32 %bytes to i32
  %converted = sitofp nsz i32 %bits to float
  store float %converted, ptr %data, !nontemporal !1
  store <4 x i33> %packed, ptr %data
  ret void
}

attributes #0 = { noipa nooutline denormal_fpenv(float: preservesign) "frame-pointer"="all" }

!llvm.module.flags = !{!2}

!0 = !{i64 7}
!1 = !{i32 1}
!2 = !{i32 1, !"wchar_size", i32 4}
