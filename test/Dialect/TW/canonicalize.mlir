// RUN: tileweld-opt %s --canonicalize | FileCheck %s

!f = tensor<7xf32>
!h = tensor<7xf16>
!i = tensor<7xi8>

// CHECK-LABEL: @neutral_operands
// CHECK-NEXT: return %arg0, %arg1
func.func @neutral_operands(%x: !f, %n: !i) -> (!f, !i) {
  %one = tw.constant 1.0 : f32 -> !f
  %zero = tw.constant 0.0 : f32 -> !f
  %minus_zero = tw.constant -0.0 : f32 -> !f
  %none = tw.constant 0 : i8 -> !i
  %a = tw.mul %one, %x : !f
  %b = tw.sub %a, %zero : !f
  %c = tw.add %b, %minus_zero : !f
  %d = tw.div %c, %one : !f
  %e = tw.neg %d : !f
  %f = tw.neg %e : !f
  %m = tw.add %none, %n : !i
  return %f, %m : !f, !i
}

// Each of these would lose a NaN or the sign of a zero.
// CHECK-LABEL: @unsafe_rewrites_are_not_made
// CHECK: tw.mul %arg0,
// CHECK: tw.add %arg0,
// CHECK: tw.sub %arg0, %arg0
// CHECK: tw.div %arg0, %arg0
// CHECK: tw.compare eq %arg0, %arg0
func.func @unsafe_rewrites_are_not_made(%x: !f) -> (!f, !f, !f, !f, tensor<7xi1>) {
  %zero = tw.constant 0.0 : f32 -> !f
  %a = tw.mul %x, %zero : !f
  %b = tw.add %x, %zero : !f
  %c = tw.sub %x, %x : !f
  %d = tw.div %x, %x : !f
  %e = tw.compare eq %x, %x : !f
  return %a, %b, %c, %d, %e : !f, !f, !f, !f, tensor<7xi1>
}

// CHECK-LABEL: @only_exact_reciprocals
// CHECK-DAG: %[[EIGHTH:.+]] = tw.constant 1.250000e-01
// CHECK: tw.mul %arg0, %[[EIGHTH]]
// CHECK: tw.div %arg0
func.func @only_exact_reciprocals(%x: !f) -> (!f, !f) {
  %eight = tw.constant 8.0 : f32 -> !f
  %three = tw.constant 3.0 : f32 -> !f
  %a = tw.div %x, %eight : !f
  %b = tw.div %x, %three : !f
  return %a, %b : !f, !f
}

// CHECK-LABEL: @small_powers
// CHECK-DAG: %[[ONE:.+]] = tw.constant 1.000000e+00
// CHECK: %[[SQUARE:.+]] = tw.mul %arg0, %arg0
// CHECK: %[[CUBE:.+]] = tw.mul %[[SQUARE]], %arg0
// CHECK: %[[INVERSE:.+]] = tw.div %[[ONE]], %arg0
// CHECK: %[[WHOLE:.+]] = tw.pow %arg1
// CHECK: return %[[ONE]], %[[CUBE]], %[[INVERSE]], %[[WHOLE]]
func.func @small_powers(%x: !f, %n: !i) -> (!f, !f, !f, !i) {
  %zero = tw.constant 0.0 : f32 -> !f
  %three = tw.constant 3.0 : f32 -> !f
  %minus_one = tw.constant -1.0 : f32 -> !f
  %whole = tw.constant -1 : i8 -> !i
  %a = tw.pow %x, %zero : !f
  %b = tw.pow %x, %three : !f
  %c = tw.pow %x, %minus_one : !f
  %d = tw.pow %n, %whole : !i
  return %a, %b, %c, %d : !f, !f, !f, !i
}

// CHECK-LABEL: @root_keeps_special_cases
// CHECK-DAG: %[[INF:.+]] = tw.constant 0x7F800000
// CHECK-DAG: %[[LOWEST:.+]] = tw.constant 0xFF800000
// CHECK: %[[ROOT:.+]] = tw.sqrt %arg0
// CHECK: %[[ABS:.+]] = tw.abs %[[ROOT]]
// CHECK: %[[IS:.+]] = tw.compare eq %arg0, %[[LOWEST]]
// CHECK: tw.select %[[IS]], %[[INF]], %[[ABS]]
func.func @root_keeps_special_cases(%x: !f) -> !f {
  %half = tw.constant 0.5 : f32 -> !f
  %y = tw.pow %x, %half : !f
  return %y : !f
}

// CHECK-LABEL: @constants
// CHECK-DAG: %[[SUM:.+]] = tw.constant 6.000000e+02 : f32 -> tensor<7x1xf32>
// CHECK-DAG: %[[SATURATED:.+]] = tw.constant 127 : i8
// CHECK-DAG: %[[WRAPPED:.+]] = tw.constant -2 : i8
// CHECK-DAG: %[[UNSIGNED:.+]] = tw.constant true
// CHECK: return %[[SUM]], %[[SATURATED]], %[[WRAPPED]], %[[UNSIGNED]]
func.func @constants() -> (tensor<7x1xf32>, !i, !i, tensor<i1>) {
  %c = tw.constant 300.0 : f32 -> tensor<1xf32>
  %b = tw.broadcast %c : tensor<1xf32> -> !f
  %s = tw.add %b, %b : !f
  %r = tw.reshape %s : !f -> tensor<7x1xf32>
  %n = tw.cast %s : !f -> !i
  %w = tw.add %n, %n : !i
  %large = tw.constant 200 : ui8 -> tensor<ui8>
  %small = tw.constant 1 : ui8 -> tensor<ui8>
  %less = tw.compare lt %small, %large : tensor<ui8>
  return %r, %n, %w, %less : tensor<7x1xf32>, !i, !i, tensor<i1>
}

// 2049 is no f16, and a later op must see it unrounded.
// CHECK-LABEL: @half_constants_fold_only_if_exact
// CHECK-DAG: %[[EXACT:.+]] = tw.constant 2.000000e+00
// CHECK: %[[INEXACT:.+]] = tw.add
// CHECK: return %[[EXACT]], %[[INEXACT]]
func.func @half_constants_fold_only_if_exact() -> (!h, !h) {
  %one = tw.constant 1.0 : f16 -> !h
  %large = tw.constant 2048.0 : f16 -> !h
  %a = tw.add %one, %one : !h
  %b = tw.add %large, %one : !h
  return %a, %b : !h, !h
}

// CHECK-LABEL: @casts_that_change_nothing
// CHECK-NEXT: return %arg0, %arg0
func.func @casts_that_change_nothing(%x: !h) -> (!h, !h) {
  %same = tw.cast %x : !h -> !h
  %wide = tw.cast %x : !h -> !f
  %back = tw.cast %wide : !f -> !h
  return %same, %back : !h, !h
}

// CHECK-LABEL: @casts_that_round
// CHECK-COUNT-5: tw.cast
func.func @casts_that_round(%x: !h, %y: !f) -> (!h, !h, !f) {
  %unrounded = tw.mul %x, %x : !h
  %same = tw.cast %unrounded : !h -> !h
  %wide = tw.cast %unrounded : !h -> !f
  %back = tw.cast %wide : !f -> !h
  %narrow = tw.cast %y : !f -> !h
  %again = tw.cast %narrow : !h -> !f
  return %same, %back, %again : !h, !h, !f
}

// CHECK-LABEL: @rearrangements_that_move_nothing
// CHECK-NEXT: return %arg0
func.func @rearrangements_that_move_nothing(%x: !f) -> !f {
  %a = tw.reshape %x : !f -> tensor<1x7x1xf32>
  %b = tw.transpose %a [1, 0, 2] : tensor<1x7x1xf32> -> tensor<7x1x1xf32>
  %c = tw.reduce max %b over [1, 2] : tensor<7x1x1xf32> -> !f
  %d = tw.reduce sum %c over [] : !f -> !f
  %e = tw.view %d affine_map<(i) -> (i)> fill 0.0 : f32 : !f -> !f
  %f = tw.broadcast %e : !f -> !f
  return %f : !f
}

// CHECK-LABEL: @transposes_compose
// CHECK-NEXT: tw.transpose %arg0 [2, 1, 0]
// CHECK-NEXT: return
func.func @transposes_compose(%x: tensor<2x3x5xf32>) -> tensor<5x3x2xf32> {
  %a = tw.transpose %x [1, 2, 0] : tensor<2x3x5xf32> -> tensor<3x5x2xf32>
  %b = tw.transpose %a [1, 0, 2] : tensor<3x5x2xf32> -> tensor<5x3x2xf32>
  return %b : tensor<5x3x2xf32>
}

// CHECK-LABEL: @padded_constant_stays
// CHECK: tw.view
// CHECK: tw.gather
func.func @padded_constant_stays(%i: !i) -> (tensor<9xf32>, !f) {
  %one = tw.constant 1.0 : f32 -> !f
  %p = tw.view %one affine_map<(i) -> (i)> fill 0.0 : f32 : !f -> tensor<9xf32>
  %g = tw.gather %one[%i] axis 0 : !f, !i -> !f
  return %p, %g : tensor<9xf32>, !f
}

// CHECK-LABEL: @nothing_empty_is_left
// CHECK-DAG: %[[EMPTY:.+]] = tw.constant {{.+}} -> tensor<0x7xf32>
// CHECK-DAG: %[[LOWEST:.+]] = tw.constant 0xFF800000 : f32 -> tensor<7xf32>
// CHECK-DAG: %[[ONE:.+]] = tw.constant 1.000000e+00 : f32 -> tensor<2x7xf32>
// CHECK-DAG: %[[FILL:.+]] = tw.constant 5.000000e+00 : f32 -> tensor<7xf32>
// CHECK-DAG: %[[ZERO:.+]] = tw.constant 0.000000e+00 : f32 -> tensor<7x7xf32>
// CHECK-NEXT: return %[[EMPTY]], %[[LOWEST]], %[[ONE]], %[[FILL]], %[[ZERO]]
func.func @nothing_empty_is_left(%x: tensor<0x7xf32>, %none: tensor<0xi8>, %i: !i)
    -> (tensor<0x7xf32>, !f, tensor<2x7xf32>, !f, tensor<7x7xf32>) {
  %e = tw.exp %x : tensor<0x7xf32>
  %r = tw.reduce max %e over [0] : tensor<0x7xf32> -> !f
  %s = tw.scatter product %x at %none : tensor<0x7xf32>, tensor<0xi8> -> tensor<2x7xf32>
  %v = tw.view %x affine_map<(i) -> (0, i)> fill 5.0 : f32 : tensor<0x7xf32> -> !f
  %g = tw.gather %x[%i] axis 0 : tensor<0x7xf32>, !i -> tensor<7x7xf32>
  return %e, %r, %s, %v, %g : tensor<0x7xf32>, !f, tensor<2x7xf32>, !f, tensor<7x7xf32>
}
