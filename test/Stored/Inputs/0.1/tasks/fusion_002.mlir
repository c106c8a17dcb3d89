func.func @fusion_002(%arg0: tensor<1003xf32>, %arg1: tensor<601x1003xf32>) -> tensor<601xf32> attributes {tw.count = 1 : i64, tw.version = 1 : i64} {
  %0 = tw.fusion(%arg2 = %arg0 : tensor<1003xf32>, %arg3 = %arg1 : tensor<601x1003xf32>) {
    %1 = tw.view %arg2 affine_map<(d0, d1) -> (d1)> fill 0.000000e+00 : f32 : tensor<1003xf32> -> tensor<601x1003xf32>
    %2 = tw.mul %arg3, %1 : tensor<601x1003xf32>
    %3 = tw.reduce sum %2 over [1] : tensor<601x1003xf32> -> tensor<601xf32>
    tw.yield %3 : tensor<601xf32>
  } -> tensor<601xf32>
  return %0 : tensor<601xf32>
}
