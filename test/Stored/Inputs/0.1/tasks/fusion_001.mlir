func.func @fusion_001(%arg0: tensor<601x1003xf32>) -> tensor<1003xf32> attributes {tw.count = 1 : i64, tw.version = 1 : i64} {
  %0 = tw.fusion(%arg1 = %arg0 : tensor<601x1003xf32>) {
    %1 = tw.reduce sum %arg1 over [0] : tensor<601x1003xf32> -> tensor<1003xf32>
    tw.yield %1 : tensor<1003xf32>
  } -> tensor<1003xf32>
  return %0 : tensor<1003xf32>
}
