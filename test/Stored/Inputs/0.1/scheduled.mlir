module {
  func.func @dense(%arg0: tensor<3x5xf32> {tw.name = "w"}, %arg1: tensor<?x3xf32, #tw.extents<()[s0] -> (s0)>> {tw.name = "x"}, %arg2: tensor<1x5xf32> {tw.name = "scale"}, %arg3: tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>> {tw.name = "total"}) -> (tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>> {tw.name = "y"}, tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>> {tw.updates = 3 : i64}) attributes {tw.symbols = ["n"]} {
    %0 = tw.fusion(%arg4 = %arg2 : tensor<1x5xf32>) schedule(#tw.schedule<tile = [0], vector = [5]>) {
      %2 = tw.exp %arg4 : tensor<1x5xf32>
      tw.yield %2 : tensor<1x5xf32>
    } -> tensor<1x5xf32>
    %1:2 = tw.fusion(%arg4 = %arg0 : tensor<3x5xf32>, %arg5 = %arg1 : tensor<?x3xf32, #tw.extents<()[s0] -> (s0)>>, %arg6 = %0 : tensor<1x5xf32>, %arg7 = %arg3 : tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>) schedule(#tw.schedule<tile = [132, 0, 0], vector = [1, 1, 5], contraction = <rows = 12, columns = 8, depth = 1280, chunk = 48, direct_rows = true>>) {
      %2 = tw.reshape %arg4 : tensor<3x5xf32> -> tensor<1x3x5xf32>
      %3 = tw.broadcast %2 : tensor<1x3x5xf32> -> tensor<?x3x5xf32, #tw.extents<()[s0] -> (s0)>>
      %4 = tw.reshape %arg5 : tensor<?x3xf32, #tw.extents<()[s0] -> (s0)>> -> tensor<?x3x1xf32, #tw.extents<()[s0] -> (s0)>>
      %5 = tw.broadcast %4 : tensor<?x3x1xf32, #tw.extents<()[s0] -> (s0)>> -> tensor<?x3x5xf32, #tw.extents<()[s0] -> (s0)>>
      %6 = tw.mul %5, %3 : tensor<?x3x5xf32, #tw.extents<()[s0] -> (s0)>>
      %7 = tw.reduce sum %6 over [1] : tensor<?x3x5xf32, #tw.extents<()[s0] -> (s0)>> -> tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>
      %8 = tw.broadcast %arg6 : tensor<1x5xf32> -> tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>
      %9 = tw.mul %7, %8 : tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>
      %10 = tw.add %arg7, %9 : tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>
      tw.yield %9, %10 : tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>, tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>
    } -> (tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>, tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>)
    return %1#0, %1#1 : tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>, tensor<?x5xf32, #tw.extents<()[s0] -> (s0)>>
  }
}
