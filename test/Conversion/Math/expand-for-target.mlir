// RUN: tileweld-opt %s --tw-expand-math=target=x86-64 | FileCheck %s --check-prefixes=CHECK,X86,SSE2
// RUN: tileweld-opt %s --tw-expand-math=target=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,X86,MODERN
// RUN: tileweld-opt %s --tw-expand-math=target=neoverse-n1 | FileCheck %s --check-prefixes=CHECK,NEON,MODERN
// RUN: tileweld-opt %s --tw-expand-math='target=x86-64-v3 fast-math' | FileCheck %s --check-prefix=FAST

// CHECK-LABEL: @max_keeps_either_nan
// X86: arith.cmpf ogt, %arg1, %arg0
// X86: arith.cmpf une, %arg1, %arg1
// NEON: arith.maximumf
// FAST-LABEL: @max_keeps_either_nan
// FAST-NOT: arith.cmpf une
func.func @max_keeps_either_nan(%x: vector<3xf32>, %y: vector<3xf32>) -> vector<3xf32> {
  %max = arith.maximumf %x, %y : vector<3xf32>
  return %max : vector<3xf32>
}

// CHECK-LABEL: @min_with_a_number_is_one_select
// X86: %[[LESS:.+]] = arith.cmpf olt, %[[SIX:.+]], %arg0
// X86-NEXT: arith.select %[[LESS]], %[[SIX]], %arg0
// X86-NEXT: return
func.func @min_with_a_number_is_one_select(%x: vector<3xf32>) -> vector<3xf32> {
  %six = arith.constant dense<6.0> : vector<3xf32>
  %min = arith.minimumf %six, %x : vector<3xf32>
  return %min : vector<3xf32>
}

// CHECK-LABEL: @floor
// SSE2-NOT: math.floor
// MODERN: math.floor
func.func @floor(%x: vector<3xf64>) -> vector<3xf64> {
  %y = math.floor %x : vector<3xf64>
  return %y : vector<3xf64>
}

// CHECK-LABEL: @division
// CHECK: arith.divf %arg0, %arg1 : f32
// FAST-LABEL: @division
// FAST: arith.divf %arg0, %arg1 fastmath<arcp>
func.func @division(%x: f32, %y: f32) -> f32 {
  %quotient = arith.divf %x, %y : f32
  return %quotient : f32
}

// CHECK-LABEL: @f16_from_f64
// SSE2-SAME: -> vector<3xi16>
// CHECK: arith.truncf %arg0 : vector<3xf64> to vector<3xf32>
// MODERN: arith.truncf %{{.+}} : vector<3xf32> to vector<3xf16>
// SSE2-NOT: f16
func.func @f16_from_f64(%x: vector<3xf64>) -> vector<3xf16> {
  %y = arith.truncf %x : vector<3xf64> to vector<3xf16>
  return %y : vector<3xf16>
}

// CHECK-LABEL: @bfloat_is_moved_as_integers
// CHECK-SAME: memref<?xi16>
// CHECK: arith.constant dense<16256> : vector<3xi16>
// CHECK: arith.constant -16384 : i16
// CHECK-NOT: bf16
func.func @bfloat_is_moved_as_integers(%memory: memref<?xbf16>, %i: index, %mask: vector<3xi1>) -> vector<3xf32> {
  %ones = arith.constant dense<1.0> : vector<3xbf16>
  %minus_two = arith.constant -2.0 : bf16
  memref.store %minus_two, %memory[%i] : memref<?xbf16>
  %x = vector.load %memory[%i] : memref<?xbf16>, vector<3xbf16>
  %picked = arith.select %mask, %x, %ones : vector<3xi1>, vector<3xbf16>
  %wide = arith.extf %picked : vector<3xbf16> to vector<3xf32>
  return %wide : vector<3xf32>
}
