// RUN: tileweld-opt %s --tw-lower-to-llvm --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: llvm.func internal @task(
// CHECK-SAME: %arg0: i64, %arg1: !llvm.ptr, %arg2: !llvm.ptr {llvm.noalias}, %arg3: i64, %arg4: i64, %arg5: i64, %arg6: !llvm.ptr, %arg7: !llvm.ptr, %arg8: i64
// CHECK-SAME: no_inline
func.func private @task(%i: index, %own: memref<?xf32> {llvm.noalias}, %shared: memref<?xf32>)
    attributes {no_inline} {
  %x = memref.load %shared[%i] : memref<?xf32>
  memref.store %x, %own[%i] : memref<?xf32>
  return
}

// CHECK: llvm.func @GOMP_barrier()
func.func private @GOMP_barrier()

// CHECK-LABEL: llvm.func @kernel(
// CHECK-SAME: tw.parallel, tw.symbols = ["n"], tw.workspace_bytes = #map
// CHECK: llvm.call @task
func.func @kernel(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) attributes {
    tw.parallel, tw.symbols = ["n"], tw.workspace_bytes = affine_map<()[s0] -> (s0 * 4)>} {
  call @task(%n, %a, %b) : (index, memref<?xf32>, memref<?xf32>) -> ()
  call @GOMP_barrier() : () -> ()
  return
}

// -----

// CHECK-LABEL: @memory
// CHECK: llvm.alloca {{.*}} {alignment = 64 : i64}
// CHECK: llvm.load {{.*}} {alignment = 4 : i64} : !llvm.ptr -> vector<3xf32>
// CHECK: llvm.store {{.*}} {alignment = 32 : i64, nontemporal} : vector<3xf32>
// CHECK: llvm.intr.masked.load
// CHECK: llvm.intr.masked.gather
// CHECK: llvm.intr.masked.store
// CHECK: "llvm.intr.prefetch"
// CHECK: llvm.ptrtoint
func.func @memory(%in: memref<?xf32>, %workspace: memref<?xi8>, %i: index, %at: vector<3xi32>) -> index {
  %stack = memref.alloca() {alignment = 64} : memref<7xf32>
  %view = memref.view %workspace[%i][%i] : memref<?xi8> to memref<?xf32>
  %x = vector.load %in[%i] : memref<?xf32>, vector<3xf32>
  vector.store %x, %view[%i] {alignment = 32, nontemporal = true} : memref<?xf32>, vector<3xf32>
  %mask = vector.create_mask %i : vector<3xi1>
  %y = vector.maskedload %in[%i], %mask, %x : memref<?xf32>, vector<3xi1>, vector<3xf32> into vector<3xf32>
  %z = vector.gather %in[%i][%at], %mask, %y
      : memref<?xf32>, vector<3xi32>, vector<3xi1>, vector<3xf32> into vector<3xf32>
  %two = vector.constant_mask [2] : vector<3xi1>
  vector.maskedstore %stack[%i], %two, %z : memref<7xf32>, vector<3xi1>, vector<3xf32>
  memref.prefetch %in[%i], read, locality<3>, data : memref<?xf32>
  %address = memref.extract_aligned_pointer_as_index %in : memref<?xf32> -> index
  return %address : index
}

// -----

// CHECK-LABEL: @lanes
// CHECK: llvm.mlir.poison
// CHECK: llvm.shufflevector {{.*}} [2, 1, 5]
// CHECK: llvm.intr.fmuladd
// CHECK: llvm.intr.vector.reduce.fadd
// CHECK: llvm.mlir.constant(dense<[0, 1, 2]> : vector<3xindex>) : vector<3xi64>
func.func @lanes(%x: f32, %one: vector<1xf32>, %i: index) -> (f32, vector<3xindex>, vector<6xi16>) {
  %a = vector.broadcast %x : f32 to vector<3xf32>
  %undefined = ub.poison : vector<3xf32>
  %b = vector.broadcast %one : vector<1xf32> to vector<3xf32>
  %c = vector.shuffle %a, %b [2, 1, 5] : vector<3xf32>, vector<3xf32>
  %first = vector.extract %c[%i] : f32 from vector<3xf32>
  %d = vector.insert %first, %undefined[1] : f32 into vector<3xf32>
  %e = vector.from_elements %x, %first, %x : vector<3xf32>
  %part = vector.extract_strided_slice %e {offsets = [1], sizes = [2], strides = [1]} : vector<3xf32> to vector<2xf32>
  %f = vector.insert_strided_slice %part, %d {offsets = [0], strides = [1]} : vector<2xf32> into vector<3xf32>
  %g = vector.fma %c, %e, %f : vector<3xf32>
  %sum = vector.reduction <add>, %g : vector<3xf32> into f32
  %step = vector.step : vector<3xindex>
  %halves = vector.bitcast %g : vector<3xf32> to vector<6xi16>
  return %sum, %step, %halves : f32, vector<3xindex>, vector<6xi16>
}

// -----

// CHECK-LABEL: @control_flow
// CHECK: llvm.intr.smin
// CHECK: llvm.cond_br
// CHECK: llvm.fadd {{.*}} {fastmathFlags = #llvm.fastmath<contract>}
// CHECK-NOT: unrealized_conversion_cast
func.func @control_flow(%n: index, %x: f32, %flag: i1) -> (f32, index) {
  %zero = arith.constant 0 : index
  %step = arith.constant 7 : index
  %end = affine.min affine_map<(d0) -> (d0 floordiv 3, 100)>(%n)
  %sum = scf.for %i = %zero to %end step %step iter_args(%partial = %x) -> f32 {
    %next = scf.if %flag -> f32 {
      %added = arith.addf %partial, %x fastmath<contract> : f32
      scf.yield %added : f32
    } else {
      scf.yield %partial : f32
    }
    scf.yield %next : f32
  }
  %rest = affine.apply affine_map<(d0) -> (d0 mod 5)>(%n)
  %tiles = arith.ceildivsi %rest, %step : index
  return %sum, %tiles : f32, index
}

// -----

func.func @unexpanded_math(%x: f32) -> f32 {
  // expected-error @below {{failed to legalize operation 'math.erf'}}
  %y = math.erf %x : f32
  return %y : f32
}
