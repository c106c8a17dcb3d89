// DEFINE: %{outline} = tileweld-opt %s --tw-prepare --tw-schedule=target=sm_90 --tw-tile --tw-outline-launches
// RUN: %{outline} | FileCheck %s --check-prefix OUTLINE
// RUN: %{outline} | tileweld-opt --tw-emit-gpu-tiles | FileCheck %s --check-prefix EMIT --implicit-check-not tw.tile
// RUN: %{outline} --tw-emit-gpu-tiles --tw-lower-to-nvvm | FileCheck %s --check-prefix NVVM --implicit-check-not gpu.

// The map and the first half of the sum share a launch.
// OUTLINE-LABEL: func.func @k
// OUTLINE:       gpu.launch_func @tw.device::@tw_launch_0
// OUTLINE-NOT:   tw.barrier
// OUTLINE:       gpu.launch_func @tw.device::@tw_launch_1
// OUTLINE-NOT:   gpu.launch_func
// OUTLINE-LABEL: func.func @tw_launch_0
// OUTLINE-SAME:    {llvm.noalias, llvm.readonly}
// OUTLINE-SAME:    gpu.known_block_size = array<i32: 256, 1, 1>
// OUTLINE:       gpu.block_id x
// OUTLINE:       scf.if
// OUTLINE-DAG:     tw.tile whole
// OUTLINE-DAG:     tw.tile partial
// OUTLINE-LABEL: func.func @tw_launch_1
// OUTLINE:       tw.tile combine

// EMIT:     memref.global "private" @tw_launch_0_shared : memref<32xi8, 3>
// EMIT:     func.func @tw_launch_0({{.*}}llvm.align = 16
// EMIT-DAG:   gpu.thread_id x
// EMIT-DAG:   vector.load {{.*}} {alignment = 16 : i64} : memref<?xf32>, vector<4xf32>
// EMIT-DAG:   gpu.shuffle xor
// EMIT-DAG:   gpu.barrier

// NVVM-NOT: @k
// NVVM:     func.func @tw_launch_0
// NVVM-DAG:   nvvm.read.ptx.sreg.ctaid.x
// NVVM-DAG:   nvvm.shfl.sync bfly
// NVVM-DAG:   nvvm.barrier
// NVVM-DAG:   math.exp
func.func @k(%x: tensor<1000003xf32>, %z: tensor<5000xf32>) -> (tensor<f32>, tensor<5000xf32>) {
  %s = tw.reduce sum %x over [0] : tensor<1000003xf32> -> tensor<f32>
  %e = tw.exp %z : tensor<5000xf32>
  return %s, %e : tensor<f32>, tensor<5000xf32>
}
