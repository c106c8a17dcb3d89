// RUN: tileweld-opt %s --split-input-file --tw-prepare=explain --verify-diagnostics | FileCheck %s

// The activation could join either product, but only the first computes it once.
// CHECK-LABEL: @an_activation_is_an_epilogue
// CHECK: tw.fusion
// CHECK:   tw.reduce
// CHECK:   tw.tanh
// CHECK: tw.fusion
// CHECK:   tw.reduce
// CHECK-NOT: tw.fusion
func.func @an_activation_is_an_epilogue(%x: tensor<90x70xf32>, %w: tensor<70x70xf32>) -> tensor<90x70xf32> {
  %hidden = tw.matmul %x, %w : tensor<90x70xf32>, tensor<70x70xf32> -> tensor<90x70xf32>
  // expected-remark @below {{a contraction would recompute it for each tile}}
  %active = tw.tanh %hidden : tensor<90x70xf32>
  %y = tw.matmul %active, %w : tensor<90x70xf32>, tensor<70x70xf32> -> tensor<90x70xf32>
  return %y : tensor<90x70xf32>
}

// -----

// CHECK-LABEL: @a_cheap_producer_joins
// CHECK: tw.fusion
// CHECK:   tw.sub
// CHECK-NOT: tw.fusion
// CHECK:   tw.reduce
func.func @a_cheap_producer_joins(%x: tensor<90x70xf32>, %y: tensor<90x70xf32>, %w: tensor<70x70xf32>) -> tensor<90x70xf32> {
  %difference = tw.sub %x, %y : tensor<90x70xf32>
  %z = tw.matmul %difference, %w : tensor<90x70xf32>, tensor<70x70xf32> -> tensor<90x70xf32>
  return %z : tensor<90x70xf32>
}

// -----

// CHECK-LABEL: @products_of_one_input_stay_apart
// CHECK: tw.fusion
// CHECK:   tw.reduce
// CHECK: tw.fusion
// CHECK:   tw.reduce
func.func @products_of_one_input_stay_apart(%x: tensor<90x70xf32>, %v: tensor<70x70xf32>, %w: tensor<70x70xf32>)
    -> (tensor<90x70xf32>, tensor<90x70xf32>) {
  %y = tw.matmul %x, %v : tensor<90x70xf32>, tensor<70x70xf32> -> tensor<90x70xf32>
  %z = tw.matmul %x, %w : tensor<90x70xf32>, tensor<70x70xf32> -> tensor<90x70xf32>
  return %y, %z : tensor<90x70xf32>, tensor<90x70xf32>
}

// -----

// CHECK-LABEL: @a_product_with_two_users_is_never_stored
// CHECK: tw.fusion
// CHECK-NOT: tw.fusion
func.func @a_product_with_two_users_is_never_stored(%x: tensor<90x70x1xf32>, %w: tensor<1x70x80xf32>)
    -> (tensor<90x80xf32>, tensor<90x80xf32>) {
  %a = tw.broadcast %x : tensor<90x70x1xf32> -> tensor<90x70x80xf32>
  %b = tw.broadcast %w : tensor<1x70x80xf32> -> tensor<90x70x80xf32>
  %product = tw.mul %a, %b : tensor<90x70x80xf32>
  %sum = tw.reduce sum %product over [1] : tensor<90x70x80xf32> -> tensor<90x80xf32>
  %max = tw.reduce max %product over [1] : tensor<90x70x80xf32> -> tensor<90x80xf32>
  return %sum, %max : tensor<90x80xf32>, tensor<90x80xf32>
}
