!rows = tensor<?x5xf32, #tw.extents<()[n] -> (n)>>

func.func @rows(%x: !rows {tw.name = "x"}, %total: !rows {tw.name = "total"})
    -> (!rows {tw.name = "y"}, !rows {tw.updates = 1}) attributes {tw.symbols = ["n"]} {
  %y = tw.exp %x : !rows
  %sum = tw.add %total, %y : !rows
  return %y, %sum : !rows, !rows
}
