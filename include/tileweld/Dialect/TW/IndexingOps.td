#ifndef TILEWELD_DIALECT_TW_INDEXINGOPS_TD
#define TILEWELD_DIALECT_TW_INDEXINGOPS_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "tileweld/Dialect/TW/TWAttributes.td"

def TW_ConstantOp : TW_Op<"constant", [Pure, ConstantLike]> {
  let summary = "A tensor filled with one value";
  let description = [{
        %half = tw.constant 0.5 : f32 -> tensor<8x64xf32>
  }];
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs TW_Tensor:$result);
  let assemblyFormat = "attr-dict $value `->` type($result)";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def TW_IotaOp : TW_Op<"iota", [Pure]> {
  let summary = "The numbers 0, 1, 2... in row-major order";
  let results = (outs TW_TensorOf<[I64], "i64">:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def TW_ExtentOp : TW_Op<"extent", [Pure]> {
  let summary = "A tensor filled with an expression of the kernel's symbols";
  let description = [{
        %n = tw.extent affine_map<()[s0] -> (s0 * 64)> : tensor<8xi64>
  }];
  let arguments = (ins AffineMapAttr:$map);
  let results = (outs TW_TensorOf<[I64], "i64">:$result);
  let assemblyFormat = "custom<InlineMap>($map) attr-dict `:` type($result)";
  let hasVerifier = 1;
}

class TW_RearrangeOp<string mnemonic> : TW_Op<mnemonic, [Pure]> {
  let results = (outs TW_Tensor:$result);
  let hasFolder = 1;
  let hasVerifier = 1;
}

def TW_ReshapeOp : TW_RearrangeOp<"reshape"> {
  let summary = "The same elements, in the same order, in another shape";
  let arguments = (ins TW_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def TW_BroadcastOp : TW_RearrangeOp<"broadcast"> {
  let summary = "Repeats along axes of extent 1; the rank stays";
  let arguments = (ins TW_Tensor:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def TW_TransposeOp : TW_RearrangeOp<"transpose"> {
  let summary = "Makes axis `permutation[i]` of the input axis `i` of the result";
  let arguments = (ins TW_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat =
      "$input $permutation attr-dict `:` type($input) `->` type($result)";
  let hasCanonicalizeMethod = 1;
}

def TW_ViewOp : TW_RearrangeOp<"view"> {
  let summary = "Reads the input through an index map";
  let description = [{
    Element `i` of the result is element `map(i)` of the input, or `fill` where
    that lies outside it. The map's symbols are the kernel's. Slices, padding,
    tiling, sliding windows and blocked layouts are all views.

        %padded = tw.view %x affine_map<(i) -> (i - 1)> fill 0.0 : f32
            : tensor<8xf32> -> tensor<10xf32>
  }];
  let arguments = (ins TW_Tensor:$input, AffineMapAttr:$map,
                       TypedAttrInterface:$fill);
  let assemblyFormat = [{
    $input custom<InlineMap>($map) attr-dict `fill` $fill
    `:` type($input) `->` type($result)
  }];
}

def TW_GatherOp : TW_RearrangeOp<"gather"> {
  let summary = "Picks slices along one axis";
  let description = [{
    The result's shape is the input's with `axis` replaced by the shape of
    `indices`. An index that is negative or out of range gives zeros.
  }];
  let arguments = (ins TW_Tensor:$input, TW_IntegerTensor:$indices, I64Attr:$axis);
  let assemblyFormat = [{
    $input `[` $indices `]` `axis` $axis attr-dict `:` type($input) `,`
    type($indices) `->` type($result)
  }];
}

#endif // TILEWELD_DIALECT_TW_INDEXINGOPS_TD
