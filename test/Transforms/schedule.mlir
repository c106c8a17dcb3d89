// RUN: tileweld-opt %s --split-input-file --tw-fuse --tw-schedule='target=x86-64-v3 threads=4' | FileCheck %s

// CHECK-LABEL: @small_kernel_is_one_task
// CHECK: #tw.schedule<tile = [0], vector = [{{[0-9]+}}]>
func.func @small_kernel_is_one_task(%x: tensor<1000xf32>) -> tensor<1000xf32> {
  %y = tw.neg %x : tensor<1000xf32>
  return %y : tensor<1000xf32>
}

// -----

// CHECK-LABEL: @short_rows_fill_whole_registers
// CHECK: vector = [8, 3]
func.func @short_rows_fill_whole_registers(%x: tensor<100001x1xf32>) -> tensor<100001x3xf32> {
  %y = tw.broadcast %x : tensor<100001x1xf32> -> tensor<100001x3xf32>
  return %y : tensor<100001x3xf32>
}

// -----

// CHECK-LABEL: @column_sum_is_split_and_blocked
// CHECK: tile = [1024, 0], {{.*}} block =
func.func @column_sum_is_split_and_blocked(%x: tensor<4096x1000xf32>) -> tensor<1000xf32> {
  %y = tw.reduce sum %x over [0] : tensor<4096x1000xf32> -> tensor<1000xf32>
  return %y : tensor<1000xf32>
}

// -----

// CHECK-LABEL: @given_schedule_stays
// CHECK: #tw.schedule<tile = [7], vector = [7]>
func.func @given_schedule_stays(%x: tensor<100xf32>) -> tensor<100xf32> {
  %y = tw.fusion(%a = %x : tensor<100xf32>) schedule(#tw.schedule<tile = [7], vector = [7]>) {
    %e = tw.exp %a : tensor<100xf32>
    tw.yield %e : tensor<100xf32>
  } -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// -----

// Each half fits in the cache, but the kernel does not.
// CHECK-LABEL: @independent_fusions_share_the_cache
// CHECK-COUNT-2: stream = true
func.func @independent_fusions_share_the_cache(%x: tensor<3000000xf32>, %y: tensor<3000001xf32>)
    -> (tensor<3000000xf32>, tensor<3000001xf32>) {
  %a = tw.neg %x : tensor<3000000xf32>
  %b = tw.neg %y : tensor<3000001xf32>
  return %a, %b : tensor<3000000xf32>, tensor<3000001xf32>
}
