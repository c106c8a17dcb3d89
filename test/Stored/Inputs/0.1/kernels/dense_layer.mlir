!rows = tensor<?x5xf32, #tw.extents<()[n] -> (n)>>

// y = (x @ w) * exp(scale); total += y
func.func @dense(%w: tensor<3x5xf32> {tw.name = "w"}, %x: tensor<?x3xf32, #tw.extents<()[n] -> (n)>> {tw.name = "x"},
                 %scale: tensor<1x5xf32> {tw.name = "scale"}, %total: !rows {tw.name = "total"})
    -> (!rows {tw.name = "y"}, !rows {tw.updates = 3}) attributes {tw.symbols = ["n"]} {
  %product = tw.matmul %x, %w : tensor<?x3xf32, #tw.extents<()[n] -> (n)>>, tensor<3x5xf32> -> !rows
  %factor = tw.exp %scale : tensor<1x5xf32>
  %factors = tw.broadcast %factor : tensor<1x5xf32> -> !rows
  %y = tw.mul %product, %factors : !rows
  %sum = tw.add %total, %y : !rows
  return %y, %sum : !rows, !rows
}
