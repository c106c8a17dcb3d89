// RUN: tileweld-opt %s --tw-expand-math --split-input-file --verify-diagnostics
// RUN: echo | not tileweld-opt --tw-expand-math=target=haswel 2>&1 | FileCheck %s

// CHECK: error: unknown target 'haswel'; did you mean 'haswell'?

func.func @not_widened(%x: vector<3xf16>) -> vector<3xf16> {
  // expected-error @below {{must compute in f32 or f64, not 'f16'}}
  %y = math.exp %x : vector<3xf16>
  return %y : vector<3xf16>
}

// -----

func.func @matrix(%x: vector<2x3xf64>) -> vector<2x3xf64> {
  // expected-error @below {{must work on scalars or one-dimensional vectors}}
  %y = math.sin %x : vector<2x3xf64>
  return %y : vector<2x3xf64>
}
