// RUN: tileweld-opt %s --split-input-file --tw-pack-constants=target=x86-64-v3 | FileCheck %s
// RUN: tileweld-opt %s --split-input-file --tw-pack-constants=target=sm_80 | FileCheck %s --check-prefix=GPU

// GPU-NOT: tw.prepared

// CHECK-LABEL: @columns_become_panels
// CHECK: %[[PANELS:.+]] = tw.transpose {{.+}} {tw.prepared} : tensor<1x7x1x3x16xf32> -> tensor<1x3x7x16x1xf32>
// CHECK: tw.transpose %[[PANELS]]
// CHECK: tw.matmul
func.func @columns_become_panels(%x: tensor<5x7xf32>, %w: tensor<7x48xf32> {tw.constant}) -> tensor<5x48xf32> {
  %y = tw.matmul %x, %w : tensor<5x7xf32>, tensor<7x48xf32> -> tensor<5x48xf32>
  return %y : tensor<5x48xf32>
}

// -----

// CHECK-LABEL: @an_odd_width_is_one_panel
// CHECK: {tw.prepared} : tensor<1x1x37x7x1xf32> -> tensor<1x1x7x37x1xf32>
func.func @an_odd_width_is_one_panel(%x: tensor<5x7xf32>, %w: tensor<37x7xf32> {tw.constant}) -> tensor<5x37xf32> {
  %y = tw.matmul %x, %w {transpose_rhs} : tensor<5x7xf32>, tensor<37x7xf32> -> tensor<5x37xf32>
  return %y : tensor<5x37xf32>
}

// -----

// CHECK-LABEL: @a_large_odd_width_is_padded
// CHECK: {tw.prepared} : tensor<1x63x16x512x1xf32> -> tensor<1x63x512x16x1xf32>
// CHECK: %[[WIDE:.+]] = tw.matmul {{.+}} -> tensor<5x1008xf32>
// CHECK: %[[CUT:.+]] = tw.view %[[WIDE]] {{.+}} -> tensor<5x1001xf32>
// CHECK: return %[[CUT]]
func.func @a_large_odd_width_is_padded(%x: tensor<5x512xf32>, %w: tensor<1001x512xf32> {tw.constant}) -> tensor<5x1001xf32> {
  %y = tw.matmul %x, %w {transpose_rhs} : tensor<5x512xf32>, tensor<1001x512xf32> -> tensor<5x1001xf32>
  return %y : tensor<5x1001xf32>
}

// -----

// CHECK-LABEL: @a_batch_shares_its_panels
// CHECK: {tw.prepared} : tensor<1x7x1x2x16xf32> -> tensor<1x2x7x16x1xf32>
// CHECK: tw.broadcast
// CHECK-NEXT: tw.matmul
func.func @a_batch_shares_its_panels(%x: tensor<3x5x7xf32>, %w: tensor<1x7x32xf32> {tw.constant}) -> tensor<3x5x32xf32> {
  %all = tw.broadcast %w : tensor<1x7x32xf32> -> tensor<3x7x32xf32>
  %y = tw.matmul %x, %all : tensor<3x5x7xf32>, tensor<3x7x32xf32> -> tensor<3x5x32xf32>
  return %y : tensor<3x5x32xf32>
}

// -----

// CHECK-LABEL: @varying_weights_and_single_rows_stay
// CHECK-NOT: tw.prepared
func.func @varying_weights_and_single_rows_stay(%x: tensor<5x7xf32>, %row: tensor<1x7xf32>, %v: tensor<7x48xf32>,
    %w: tensor<7x48xf32> {tw.constant}) -> (tensor<5x48xf32>, tensor<1x48xf32>) {
  %y = tw.matmul %x, %v : tensor<5x7xf32>, tensor<7x48xf32> -> tensor<5x48xf32>
  %z = tw.matmul %row, %w : tensor<1x7xf32>, tensor<7x48xf32> -> tensor<1x48xf32>
  return %y, %z : tensor<5x48xf32>, tensor<1x48xf32>
}

// -----

// CHECK-LABEL: @bytes_lie_in_words
// CHECK: {tw.prepared} : tensor<1x2x4x3x16xi8> -> tensor<1x3x2x16x4xi8>
func.func @bytes_lie_in_words(%x: tensor<1x8xui8>, %w: tensor<8x48xi8> {tw.constant}) -> tensor<1x48xi32> {
  %y = tw.matmul %x, %w : tensor<1x8xui8>, tensor<8x48xi8> -> tensor<1x48xi32>
  return %y : tensor<1x48xi32>
}
