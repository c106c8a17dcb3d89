// RUN: tileweld-opt %s --split-input-file --verify-diagnostics --tw-hoist-constants | FileCheck %s
// RUN: tileweld-opt %s --split-input-file --verify-diagnostics --tw-hoist-constants=fold=false \
// RUN:   | FileCheck %s --check-prefix=UNFOLDED

!row = tensor<1x5xf32>
!all = tensor<3x5xf32>

// CHECK-LABEL: @broadcast_stays
// CHECK-SAME: (%[[X:.+]]: tensor<3x5xf32>, %[[B:.+]]: tensor<1x5xf32> {tw.constant}, %[[E:.+]]: tensor<1x5xf32> {tw.constant})
// CHECK-SAME: {tw.updates = 0 : i64}
// CHECK-NEXT: tw.broadcast %[[E]]
// CHECK-NEXT: tw.broadcast %[[B]]
// CHECK: func.func private @tw.prepare(%[[A:.+]]: tensor<1x5xf32> {tw.constant, tw.name = "a"}, %[[B:[^:]+]]: {{[^%]*}}, %{{.+}})
// CHECK-NEXT: %[[E:.+]] = tw.exp %[[A]]
// CHECK-NEXT: return %[[B]], %[[E]]
// UNFOLDED-LABEL: @broadcast_stays
// UNFOLDED-NEXT: tw.exp
func.func @broadcast_stays(%a: !row {tw.constant, tw.name = "a"}, %x: !all, %b: !row {tw.constant},
                           %unused: !row {tw.constant}) -> (!all {tw.updates = 1}) {
  %e = tw.exp %a : !row
  %wide_e = tw.broadcast %e : !row -> !all
  %wide_b = tw.broadcast %b : !row -> !all
  %sum = tw.add %wide_e, %wide_b : !all
  %y = tw.mul %x, %sum : !all
  return %y : !all
}

// -----

// CHECK-LABEL: @users_of_a_prepared_op_stay
// CHECK-SAME: %[[P:[^ ]+]]: tensor<3x2xf32> {tw.constant}
// CHECK-NEXT: tw.transpose %[[P]]
// CHECK: @tw.prepare
// CHECK-NEXT: tw.transpose
// CHECK-NEXT: tw.cast %{{.+}} : tensor<3x2xf16> -> tensor<3x2xf32>
// CHECK-NEXT: return
// UNFOLDED-LABEL: @users_of_a_prepared_op_stay
// UNFOLDED-SAME: tensor<3x2xf32> {tw.constant}
func.func @users_of_a_prepared_op_stay(%x: tensor<2x3xf32>, %w: tensor<2x3xf16> {tw.constant}) -> tensor<2x3xf32> {
  %turned = tw.transpose %w [1, 0] : tensor<2x3xf16> -> tensor<3x2xf16>
  %packed = tw.cast %turned {tw.prepared} : tensor<3x2xf16> -> tensor<3x2xf32>
  %back = tw.transpose %packed [1, 0] : tensor<3x2xf32> -> tensor<2x3xf32>
  %y = tw.mul %x, %back : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

// -----

// CHECK-LABEL: @storing_would_round
// CHECK-NEXT: tw.exp
// CHECK: @tw.prepare
// CHECK-NEXT: tw.view
// CHECK-NEXT: return
func.func @storing_would_round(%x: tensor<3xf16>, %w: tensor<7xf16> {tw.constant}) -> tensor<3xf16> {
  %part = tw.view %w affine_map<(i) -> (i * 2)> fill 0.0 : f16 : tensor<7xf16> -> tensor<3xf16>
  %e = tw.exp %part : tensor<3xf16>
  %y = tw.mul %x, %e : tensor<3xf16>
  return %y : tensor<3xf16>
}

// -----

// CHECK-LABEL: @symbols_stay
// CHECK-NEXT: tw.view
// CHECK: @tw.prepare
// CHECK-NEXT: tw.neg
// CHECK-NEXT: return
func.func @symbols_stay(%w: tensor<7xf32> {tw.constant}) -> tensor<3xf32> attributes {tw.symbols = ["n"]} {
  %negated = tw.neg %w : tensor<7xf32>
  %y = tw.view %negated affine_map<(i)[n] -> (i + n)> fill 0.0 : f32 : tensor<7xf32> -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

// expected-error @+1 {{argument 0 is constant, so cannot be updated}}
func.func @updated(%w: tensor<7xf32> {tw.constant}) -> (tensor<7xf32> {tw.updates = 0}) {
  return %w : tensor<7xf32>
}

// -----

// expected-error @+1 {{argument 0 is constant, so cannot have a symbolic extent}}
func.func @symbolic(%w: tensor<?xf32, #tw.extents<()[n] -> (n)>> {tw.constant}) attributes {tw.symbols = ["n"]} {
  return
}
