// RUN: rm -rf %t && mkdir %t
// RUN: env TMPDIR=%t tileweld-opt %s --tw-fuse --tw-tune | FileCheck %s
// RUN: not tileweld-opt %s --tw-tune 2>&1 | FileCheck %s --check-prefix=UNFUSED
// RUN: not tileweld-opt %s --tw-fuse --tw-tune=tuner=best 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK-LABEL: @works_with_no_options
// CHECK: tw.fusion{{.*}}schedule(#tw.schedule<tile =
// UNFUSED: error: cannot tune the kernel: it is not fused; run tw-fuse first
// UNKNOWN: error: cannot tune the kernel: no tuner is named 'best'
func.func @works_with_no_options(%x: tensor<37x1003xf32>) -> tensor<37xf32> {
  %y = tw.reduce sum %x over [1] : tensor<37x1003xf32> -> tensor<37xf32>
  return %y : tensor<37xf32>
}
