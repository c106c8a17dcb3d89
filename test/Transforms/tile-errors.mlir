// RUN: tileweld-opt %s --split-input-file --tw-tile --verify-diagnostics

func.func @no_schedule(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{has no schedule; run tw-schedule first}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @wrong_rank(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{it has sizes for 2 loops, but the fusion has 1}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0, 0], vector = [1, 8]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @ragged_tile(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{tile size 12 of loop 0 must be a multiple of its vector size 8}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [12], vector = [8]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @huge_step(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{a step has 900 elements, but at most 512 are allowed}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0], vector = [900]>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @blocked_map(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{a map cannot have a block or tile a reduced loop}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0], vector = [8], block = 8>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @kept_map(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{only a row program can keep values}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0], vector = [8], keep = true>) {
    %e = tw.exp %a : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @ragged_block(%x: tensor<100x9xf32>) -> tensor<9xf32> {
  // expected-error @below {{block 3 must be a multiple of the vector size 2}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0, 0], vector = [2, 8], block = 3>) {
    %e = tw.reduce sum %a over [0] : tensor<100x9xf32> -> tensor<9xf32>
    tw.yield %e : tensor<9xf32>
  } -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

func.func @split_scan(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{a scan cannot have a block or tile a reduced loop}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [50, 0], vector = [1, 8]>) {
    %e = tw.scan sum %a axis 0 : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @wide_scan(%x: tensor<100x9xf32>) -> tensor<100x9xf32> {
  // expected-error @below {{a scan runs in order}}
  %y = tw.fusion(%a = %x : tensor<100x9xf32>) schedule(#tw.schedule<tile = [0, 0], vector = [2, 8]>) {
    %e = tw.scan sum %a axis 0 : tensor<100x9xf32>
    tw.yield %e : tensor<100x9xf32>
  } -> tensor<100x9xf32>
  return %y : tensor<100x9xf32>
}

// -----

func.func @unfused(%x: tensor<9xf32>) -> tensor<9xf32> {
  // expected-error @below {{is outside any fusion; run tw-fuse first}}
  %y = tw.exp %x : tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

// expected-error @below {{result 0 would overwrite values that are still to be read}}
func.func @unsafe_update(%x: tensor<5x5xf32>) -> (tensor<5x5xf32> {tw.updates = 0}) {
  %y = tw.fusion(%a = %x : tensor<5x5xf32>) schedule(#tw.schedule<tile = [0, 0], vector = [1, 1]>) {
    %e = tw.transpose %a [1, 0] : tensor<5x5xf32> -> tensor<5x5xf32>
    tw.yield %e : tensor<5x5xf32>
  } -> tensor<5x5xf32>
  return %y : tensor<5x5xf32>
}
