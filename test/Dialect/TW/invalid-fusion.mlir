// RUN: tileweld-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{`tile` has 2 entries and `vector` 1}}
#uneven = #tw.schedule<tile = [1, 2], vector = [1]>

// -----

// expected-error @+1 {{`tile` must be from 0 to 2^48, not -1}}
#negative_tile = #tw.schedule<tile = [-1], vector = [1]>

// -----

// expected-error @+1 {{`vector` must be from 1 to 2^48, not 0}}
#empty_vector = #tw.schedule<tile = [0], vector = [0]>

// -----

// expected-error @+1 {{`block` must be from 0}}
#negative_block = #tw.schedule<tile = [0], vector = [1], block = -2>

// -----

// expected-error @+1 {{`prefetch` must be from 0 to 2^48}}
#huge_prefetch = #tw.schedule<tile = [0], vector = [1], prefetch = 281474976710657>

// -----

func.func @yields_other_type(%x: tensor<3x7xf32>) {
  // expected-error @+1 {{body yields ('tensor<3x7xf32>'), but the results are ('tensor<3xf32>')}}
  %y = tw.fusion(%a = %x : tensor<3x7xf32>) {
    tw.yield %a : tensor<3x7xf32>
  } -> tensor<3xf32>
  return
}

// -----

func.func @yields_nothing() {
  // expected-error @+1 {{body must end with a tw.yield of some value}}
  tw.fusion() {
    tw.yield
  } -> ()
  return
}

// -----

func.func @takes_other_type(%x: tensor<3x7xf32>) {
  // expected-error @+1 {{body takes ('tensor<3xf32>'), but the operands are ('tensor<3x7xf32>')}}
  %y = "tw.fusion"(%x) ({
  ^bb0(%a: tensor<3xf32>):
    tw.yield %a : tensor<3xf32>
  }) : (tensor<3x7xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @foreign_op(%x: tensor<3x7xf32>) {
  %y = tw.fusion(%a = %x : tensor<3x7xf32>) {
    // expected-error @+1 {{cannot be in a fusion}}
    %n = arith.negf %a : tensor<3x7xf32>
    tw.yield %n : tensor<3x7xf32>
  } -> tensor<3x7xf32>
  return
}

// -----

func.func @missing_input(%x: memref<?xf32>, %y: memref<?xf32>) {
  // expected-error @+1 {{has 0 input buffers, but its body needs 1}}
  tw.tile whole at [] outs(%y : memref<?xf32>) schedule(#tw.schedule<tile = [], vector = []>) {
  ^bb0(%a: tensor<3xf32>):
    tw.yield %a : tensor<3xf32>
  }
  return
}

// -----

func.func @input_of_other_type(%x: memref<?xf32>, %y: memref<?xf32>) {
  // expected-error @+1 {{input 0 of type 'memref<?xf32>' cannot hold 'tensor<3xf16>'}}
  tw.tile whole at [] ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) schedule(#tw.schedule<tile = [], vector = []>) {
  ^bb0(%a: tensor<3xf16>):
    tw.yield %a : tensor<3xf16>
  }
  return
}

// -----

func.func @extra_output(%x: memref<?xf32>, %y: memref<?xf32>) {
  // expected-error @+1 {{has 2 output buffers, but its body needs 1}}
  tw.tile whole at [] ins(%x : memref<?xf32>) outs(%x, %y : memref<?xf32>, memref<?xf32>) schedule(#tw.schedule<tile = [], vector = []>) {
  ^bb0(%a: tensor<3xf32>):
    tw.yield %a : tensor<3xf32>
  }
  return
}

// -----

func.func @missing_symbol(%y: memref<?xi64>) {
  tw.tile whole at [] outs(%y : memref<?xi64>) schedule(#tw.schedule<tile = [], vector = []>) {
    // expected-error @+1 {{uses symbol s0, but its tile is given 0}}
    %n = tw.extent affine_map<()[s0] -> (s0)> : tensor<i64>
    tw.yield %n : tensor<i64>
  }
  return
}
