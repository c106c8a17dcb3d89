!row = tensor<?xf32, #tw.extents<()[n] -> (n)>>
!tail = tensor<?xf16, #tw.extents<()[n] -> (n - 1)>>
!halves = tensor<?xf16, #tw.extents<()[n] -> (n)>>

// total += x, and y is x without its first element.
func.func @every_role(%x: !row {tw.name = "x"}, %total: !row {tw.name = "total"})
    -> (!row {tw.name = "spare", tw.fake}, !row {tw.updates = 1},
        !tail {tw.name = "y"}) attributes {tw.symbols = ["n"]} {
  %sum = tw.add %total, %x : !row
  %halves = tw.cast %x : !row -> !halves
  %y = tw.view %halves affine_map<(i) -> (i + 1)> fill 0.0 : f16
      : !halves -> !tail
  return %sum, %sum, %y : !row, !row, !tail
}
