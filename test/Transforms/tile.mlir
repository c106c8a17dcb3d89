// RUN: tileweld-opt %s --split-input-file --tw-tile | FileCheck %s

// CHECK-LABEL: @last_tile_is_partial
// CHECK-SAME: (%[[X:.+]]: memref<?xf32>, %[[Y:.+]]: memref<?xf32>, %{{.+}}: memref<?xi8>)
// CHECK: scf.forall (%[[I:.+]]) = (0) to (900) step (128)
// CHECK:   tw.tile whole at{{ ?}}[%[[I]]] ins(%[[X]] : memref<?xf32>) outs(%[[Y]] : memref<?xf32>)
func.func @last_tile_is_partial(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [128], vector = [8]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

// Three parts, each padded to 16 doubles.
// CHECK: affine_map<() -> (384)>
// CHECK: %[[PARTS:.+]] = memref.view {{.+}} to memref<?xf64>
// CHECK: scf.forall (%{{.+}}) = (0) to (100) step (40)
// CHECK:   tw.tile partial {{.+}} partials(%[[PARTS]]
// CHECK: tw.barrier
// CHECK:   tw.tile combine {{.+}} partials(%[[PARTS]]
func.func @split_reduction_combines_after_a_barrier(%x: tensor<100x9xf32>) -> tensor<9xf32> {
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [40, 0], vector = [1, 8]>) {
    %e = tw.reduce sum %a over [0] : tensor<100x9xf32> -> tensor<9xf32>
    tw.yield %e : tensor<9xf32>
  } -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

// CHECK-LABEL: @blocked_reduction_needs_no_barrier
// CHECK: tw.tile partial
// CHECK-NOT: tw.barrier
// CHECK: tw.tile combine
func.func @blocked_reduction_needs_no_barrier(%x: tensor<100x9xf32>) -> tensor<9xf32> {
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0, 8], vector = [1, 8], block = 4>) {
    %e = tw.reduce sum %a over [0] : tensor<100x9xf32> -> tensor<9xf32>
    tw.yield %e : tensor<9xf32>
  } -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

// Three temporaries of 3,600 bytes, of which two are live at a time.
// CHECK: affine_map<() -> (7296)>
// CHECK-COUNT-3: tw.barrier
func.func @temporaries_share_memory(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  %t0 = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0], vector = [8]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  %t1 = tw.fusion(%a = %t0 : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0], vector = [8]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  %t2 = tw.fusion(%a = %t1 : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0], vector = [8]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  %y = tw.fusion(%a = %t2 : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0], vector = [8]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}
