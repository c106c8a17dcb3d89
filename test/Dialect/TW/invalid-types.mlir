// RUN: tileweld-opt %s --split-input-file --verify-diagnostics

func.func @unnamed_extent(%x: tensor<?xf32>) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<?xf32>
  return
}

// -----

func.func @rank_17(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
  return
}

// -----

func.func @too_many_bytes(%x: tensor<70368744177665xf32>) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<70368744177665xf32>
  return
}

// -----

func.func @overflowing_size(%x: tensor<4294967296x4294967296xi8>) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<4294967296x4294967296xi8>
  return
}

// -----

func.func @empty_with_overflowing_strides(%x: tensor<0x4294967296x4294967296xi8>) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<0x4294967296x4294967296xi8>
  return
}

// -----

func.func @odd_width(%x: tensor<3xi4>) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<3xi4>
  return
}

// -----

func.func @foreign_encoding(%x: tensor<3xf32, "sparse">) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<3xf32, "sparse">
  return
}

// -----

func.func @too_few_extents(%x: tensor<?x?xf32, #tw.extents<()[s0] -> (s0)>>) attributes {tw.symbols = ["n"]} {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<?x?xf32, #tw.extents<()[s0] -> (s0)>>
  return
}

// -----

func.func @constant_extent(%x: tensor<?xf32, #tw.extents<() -> (4)>>) {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<?xf32, #tw.extents<() -> (4)>>
  return
}

// -----

func.func @negative_extent(%x: tensor<?xf32, #tw.extents<()[s0] -> (-s0)>>) attributes {tw.symbols = ["n"]} {
  // expected-error @+1 {{must be tensor of numbers (rank at most 16}}
  %y = tw.neg %x : tensor<?xf32, #tw.extents<()[s0] -> (-s0)>>
  return
}

// -----

// expected-error @+1 {{expected extents in terms of symbols alone}}
func.func private @extents_with_dimension(tensor<?xf32, #tw.extents<(i) -> (i)>>)

// -----

func.func @unknown_symbol(%x: tensor<?xf32, #tw.extents<()[s0] -> (s0)>>) {
  // expected-error @+1 {{uses symbol s0, but the kernel's `tw.symbols` names 0}}
  %y = tw.neg %x : tensor<?xf32, #tw.extents<()[s0] -> (s0)>>
  return
}

// -----

func.func @unknown_symbol_in_map() attributes {tw.symbols = ["n"]} {
  // expected-error @+1 {{uses symbol s1, but the kernel's `tw.symbols` names 1}}
  %y = tw.extent affine_map<()[s0, s1] -> (s1)> : tensor<i64>
  return
}
