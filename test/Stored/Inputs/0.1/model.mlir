// The column sums must be complete before the second fusion can take row sums.
func.func @two_fusions(%x: tensor<601x1003xf32> {tw.name = "x"})
    -> (tensor<601xf32> {tw.name = "y"}) {
  %columns = tw.reduce sum %x over [0] : tensor<601x1003xf32> -> tensor<1003xf32>
  %spread = tw.view %columns affine_map<(i, j) -> (j)> fill 0.0 : f32
      : tensor<1003xf32> -> tensor<601x1003xf32>
  %scaled = tw.mul %x, %spread : tensor<601x1003xf32>
  %y = tw.reduce sum %scaled over [1] : tensor<601x1003xf32> -> tensor<601xf32>
  return %y : tensor<601xf32>
}
