// An f64 function comes from libdevice. Without it, only emulation is possible.

// RUN: rm -rf %t && mkdir %t
// RUN: env CUDA_HOME=%t not tileweld-compile %s --no-db --target sm_80 -o %t/k.so 2>&1 | FileCheck %s --check-prefix MISSING
// RUN: ls %t | count 0
// RUN: env CUDA_HOME=%t tileweld-compile %s --no-db --target sm_80 --emulate --check
// RUN: %if cuda %{ env CUDA_HOME=%{cuda} tileweld-compile %s --no-db --target sm_80 -o %t/k.so %}
// RUN: %if cuda %{ not grep extern %t/k.ptx && %{cuda}/bin/ptxas -arch sm_80 %t/k.ptx -o %t/k.cubin %}

// MISSING: error: the kernel needs 'tanh' from CUDA's libdevice, but there is no {{.*}}libdevice.10.bc; set CUDA_HOME
func.func @k(%x: tensor<100xf64>) -> tensor<100xf64> {
  %y = tw.tanh %x : tensor<100xf64>
  return %y : tensor<100xf64>
}
