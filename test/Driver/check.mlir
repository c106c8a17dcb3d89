// RUN: rm -rf %t && mkdir %t
// RUN: tileweld-compile %s --no-db --check --dims 37 -o %t/k.so | FileCheck %s
// RUN: test -f %t/k.so
// RUN: tileweld-compile %s --no-db --check --dims 0 | FileCheck %s
// CHECK: check.mlir: agrees with the reference: largest error {{.+}}, 100% of the values finite

// RUN: not tileweld-compile %s --no-db --check -o %t/none.so 2>&1 | FileCheck %s --check-prefix=FEW
// RUN: not test -f %t/none.so
// FEW: error: the kernel has 1 symbolic extents, but 0 sizes are given

// RUN: not tileweld-compile %s --no-db --check --dims=-3 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: shape [s0, 5] is negative or too large for the symbols' values [-3]

// RUN: not tileweld-compile %s --no-db --dims 3 -o %t/k.so 2>&1 | FileCheck %s --check-prefix=ALONE
// ALONE: error: --dims gives the sizes for --check

// RUN: not tileweld-compile %s --no-db 2>&1 | FileCheck %s --check-prefix=NOTHING
// NOTHING: error: name the library to write with -o

!rows = tensor<?x5xf16, #tw.extents<()[n] -> (n)>>

func.func @k(%x: !rows) -> (!rows {tw.updates = 0}, tensor<5xf16>) attributes {tw.symbols = ["n"]} {
  %e = tw.exp %x : !rows
  %s = tw.reduce sum %e over [0] : !rows -> tensor<5xf16>
  return %e, %s : !rows, tensor<5xf16>
}
