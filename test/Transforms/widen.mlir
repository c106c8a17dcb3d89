// RUN: tileweld-opt %s --tw-widen -o %t
// RUN: FileCheck %s < %t
// A second run changes nothing.
// RUN: tileweld-opt %t --tw-widen | diff %t -

!h = tensor<7xf16>
!f = tensor<7xf32>

// CHECK-LABEL: @only_results_round
// CHECK-NEXT: %[[X:.+]] = tw.cast %arg0 : tensor<7xf16> -> tensor<7xf32>
// CHECK-NEXT: %[[A:.+]] = tw.mul %[[X]], %[[X]] : tensor<7xf32>
// CHECK-NEXT: %[[B:.+]] = tw.add %[[A]], %[[X]] : tensor<7xf32>
// CHECK-NEXT: %[[R:.+]] = tw.cast %[[A]] : tensor<7xf32> -> tensor<7xf16>
// CHECK-NEXT: return %[[R]], %[[B]]
func.func @only_results_round(%x: !h) -> (!h, !f) {
  %a = tw.mul %x, %x : !h
  %b = tw.add %a, %x : !h
  %wide = tw.cast %b : !h -> !f
  return %a, %wide : !h, !f
}

// CHECK-LABEL: @cast_to_the_same_type_rounds
// CHECK: %[[E:.+]] = tw.exp
// CHECK-NEXT: %[[R:.+]] = tw.cast %[[E]] : tensor<7xf32> -> tensor<7xf16>
// CHECK-NEXT: %[[W:.+]] = tw.cast %[[R]] : tensor<7xf16> -> tensor<7xf32>
// CHECK-NEXT: tw.compare lt %[[W]], %[[E]] : tensor<7xf32>
func.func @cast_to_the_same_type_rounds(%x: !h) -> tensor<7xi1> {
  %e = tw.exp %x : !h
  %r = tw.cast %e : !h -> !h
  %less = tw.compare lt %r, %e : !h
  return %less : tensor<7xi1>
}

// CHECK-LABEL: @constants_are_rounded_first
// CHECK: tw.constant 0.100097656 : f32
func.func @constants_are_rounded_first(%x: tensor<7xbf16>) -> tensor<7xbf16> {
  %c = tw.constant 0.1 : bf16 -> tensor<7xbf16>
  %y = tw.mul %x, %c : tensor<7xbf16>
  return %y : tensor<7xbf16>
}

// CHECK-LABEL: @rearranging_keeps_the_precision
// CHECK-NEXT: tw.view %arg0 {{.+}} : f16 : tensor<7xf16> -> tensor<7xf16>
// CHECK: tw.view {{.+}} fill 1.000000e+00 : f32 : tensor<7xf32> -> tensor<7xf32>
func.func @rearranging_keeps_the_precision(%x: !h) -> (!h, !h) {
  %a = tw.view %x affine_map<(i) -> (i + 1)> fill 1.0 : f16 : !h -> !h
  %s = tw.scan sum %x axis 0 : !h
  %b = tw.view %s affine_map<(i) -> (i + 1)> fill 1.0 : f16 : !h -> !h
  return %a, %b : !h, !h
}

// CHECK-LABEL: @widens_before_broadcasting
// CHECK-NEXT: tw.cast %arg0 : tensor<1x7xf16> -> tensor<1x7xf32>
// CHECK-NEXT: tw.broadcast {{.+}} -> tensor<3x7xf32>
// CHECK-NEXT: tw.reshape {{.+}} -> tensor<21xf32>
// CHECK-NEXT: tw.reduce sum {{.+}} -> tensor<f32>
func.func @widens_before_broadcasting(%x: tensor<1x7xf16>) -> tensor<f16> {
  %b = tw.broadcast %x : tensor<1x7xf16> -> tensor<3x7xf16>
  %r = tw.reshape %b : tensor<3x7xf16> -> tensor<21xf16>
  %s = tw.reduce sum %r over [0] : tensor<21xf16> -> tensor<f16>
  return %s : tensor<f16>
}

// CHECK-LABEL: @scattered_sum_is_double
// CHECK: tw.scatter sum {{.+}} -> tensor<2x7xf64>
// CHECK-NEXT: tw.cast {{.+}} -> tensor<2x7xf32>
func.func @scattered_sum_is_double(%x: tensor<9x7xf32>, %i: tensor<9xi32>) -> tensor<2x7xf32> {
  %s = tw.scatter sum %x at %i : tensor<9x7xf32>, tensor<9xi32> -> tensor<2x7xf32>
  return %s : tensor<2x7xf32>
}

// CHECK-LABEL: @fusions_round_at_their_border
// CHECK: %[[R:.+]] = tw.cast {{.+}} -> tensor<7xf16>
// CHECK-NEXT: tw.fusion(%{{.+}} = %[[R]] : tensor<7xf16>)
// CHECK: tw.log {{.+}} : tensor<7xf32>
// CHECK: tw.yield {{.+}} : tensor<7xf16>
func.func @fusions_round_at_their_border(%x: !h) -> !h {
  %e = tw.exp %x : !h
  %y = tw.fusion(%a = %e : !h) {
    %l = tw.log %a : !h
    tw.yield %l : !h
  } -> !h
  return %y : !h
}
