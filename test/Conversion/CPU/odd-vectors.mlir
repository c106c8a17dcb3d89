// RUN: tileweld-compile %s --target x86-64-v4 -o %t.so \
// RUN:   --schedule '#tw.schedule<tile = [0, 0], vector = [1, 48]>'
// RUN: llvm-objdump -d --no-show-raw-insn %t.so | FileCheck %s --implicit-check-not=vinsertps --implicit-check-not=vunpcklps
// RUN: tileweld-compile %s --check --schedule '#tw.schedule<tile = [0, 0], vector = [1, 48]>'

// The 48 accumulators stay in three registers from one iteration to the next.
// CHECK-COUNT-3: vaddps {{.*}}%zmm
func.func @column_sum(%x: tensor<100x48xf32>) -> tensor<48xf32> {
  %sums = tw.reduce sum %x over [0] : tensor<100x48xf32> -> tensor<48xf32>
  return %sums : tensor<48xf32>
}
