#ifndef TILEWELD_DIALECT_TW_POINTWISEOPS_TD
#define TILEWELD_DIALECT_TW_POINTWISEOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "tileweld/Dialect/TW/TWAttributes.td"

class TW_UnaryOp<string mnemonic, Type type, string doc>
    : TW_Op<mnemonic, [Pure, TW_Pointwise, AllTypesMatch<["input", "result"]>]> {
  let summary = doc;
  let arguments = (ins type:$input);
  let results = (outs type:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
}

class TW_BinaryOp<string mnemonic, Type type, string doc>
    : TW_Op<mnemonic,
            [Pure, TW_Pointwise, AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = doc;
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
}

def TW_AbsOp : TW_UnaryOp<"abs", TW_NumberTensor, "Magnitude; the lowest integer wraps">;
def TW_SignOp : TW_UnaryOp<"sign", TW_NumberTensor, "-1, 0 or 1; NaN stays NaN">;
def TW_FloorOp : TW_UnaryOp<"floor", TW_FloatTensor, "Rounds down">;
def TW_RoundOp : TW_UnaryOp<"round", TW_FloatTensor, "Rounds to nearest, ties to even">;
def TW_SqrtOp : TW_UnaryOp<"sqrt", TW_FloatTensor, "Square root">;
def TW_RsqrtOp : TW_UnaryOp<"rsqrt", TW_FloatTensor, "1 / sqrt(x)">;
def TW_ExpOp : TW_UnaryOp<"exp", TW_FloatTensor, "e to the power x">;
def TW_Expm1Op : TW_UnaryOp<"expm1", TW_FloatTensor, "exp(x) - 1, accurate near 0">;
def TW_LogOp : TW_UnaryOp<"log", TW_FloatTensor, "Natural logarithm">;
def TW_Log1pOp : TW_UnaryOp<"log1p", TW_FloatTensor, "log(1 + x), accurate near 0">;
def TW_TanhOp : TW_UnaryOp<"tanh", TW_FloatTensor, "Hyperbolic tangent">;
def TW_ErfOp : TW_UnaryOp<"erf", TW_FloatTensor, "Error function">;
def TW_ErfcOp : TW_UnaryOp<"erfc", TW_FloatTensor, "1 - erf(x), accurate for large x">;
def TW_SinOp : TW_UnaryOp<"sin", TW_FloatTensor, "Sine">;
def TW_CosOp : TW_UnaryOp<"cos", TW_FloatTensor, "Cosine">;
def TW_AsinOp : TW_UnaryOp<"asin", TW_FloatTensor, "Inverse sine">;
def TW_AcosOp : TW_UnaryOp<"acos", TW_FloatTensor, "Inverse cosine">;
def TW_AtanOp : TW_UnaryOp<"atan", TW_FloatTensor, "Inverse tangent">;
def TW_AsinhOp : TW_UnaryOp<"asinh", TW_FloatTensor, "Inverse hyperbolic sine">;
def TW_AcoshOp : TW_UnaryOp<"acosh", TW_FloatTensor, "Inverse hyperbolic cosine">;

let hasFolder = 1 in {
def TW_NegOp : TW_UnaryOp<"neg", TW_NumberTensor, "Negation; integers wrap">;
def TW_NotOp : TW_UnaryOp<"not", TW_BoolTensor, "Logical negation">;
def TW_AddOp : TW_BinaryOp<"add", TW_NumberTensor, "Sum; integers wrap">;
def TW_SubOp : TW_BinaryOp<"sub", TW_NumberTensor, "Difference; integers wrap">;
def TW_MulOp : TW_BinaryOp<"mul", TW_NumberTensor, "Product; integers wrap">;
}

let hasCanonicalizeMethod = 1 in {
def TW_DivOp : TW_BinaryOp<"div", TW_NumberTensor,
    "Quotient; integers truncate, and a zero divisor gives 0">;
def TW_PowOp : TW_BinaryOp<"pow", TW_NumberTensor,
    "Power, as C's pow; a negative integer exponent truncates toward 0">;
}

def TW_RemOp : TW_BinaryOp<"rem", TW_NumberTensor,
    "Remainder with the dividend's sign; an integer zero divisor gives 0">;
def TW_FloorDivOp : TW_BinaryOp<"floor_div", TW_NumberTensor,
    "Quotient rounded down; an integer zero divisor gives 0">;
def TW_FloorModOp : TW_BinaryOp<"floor_mod", TW_NumberTensor,
    "Remainder with the divisor's sign; an integer zero divisor gives 0">;
def TW_MaxOp : TW_BinaryOp<"max", TW_Tensor, "The greater operand; NaN wins">;
def TW_MinOp : TW_BinaryOp<"min", TW_Tensor, "The lesser operand; NaN wins">;
def TW_Atan2Op : TW_BinaryOp<"atan2", TW_FloatTensor, "The angle of the point (rhs, lhs)">;
def TW_AndOp : TW_BinaryOp<"and", TW_BoolTensor, "Logical conjunction">;
def TW_OrOp : TW_BinaryOp<"or", TW_BoolTensor, "Logical disjunction">;

def TW_CompareOp : TW_Op<"compare", [
    Pure, TW_Pointwise, AllTypesMatch<["lhs", "rhs"]>,
    TypesMatchWith<"result has the operands' shape", "lhs", "result",
                   "::tileweld::getBoolTensorType($_self)">]> {
  let summary = "Compares; with a NaN only `ne` is true";
  let arguments = (ins TW_Predicate:$predicate, TW_Tensor:$lhs, TW_Tensor:$rhs);
  let results = (outs TW_BoolTensor:$result);
  let assemblyFormat = "$predicate $lhs `,` $rhs attr-dict `:` type($lhs)";
}

def TW_SelectOp : TW_Op<"select", [
    Pure, TW_Pointwise, AllTypesMatch<["onTrue", "onFalse", "result"]>,
    TypesMatchWith<"condition has the result's shape", "result", "condition",
                   "::tileweld::getBoolTensorType($_self)">]> {
  let summary = "Picks between two operands";
  let arguments = (ins TW_BoolTensor:$condition, TW_Tensor:$onTrue,
                       TW_Tensor:$onFalse);
  let results = (outs TW_Tensor:$result);
  let assemblyFormat =
      "$condition `,` $onTrue `,` $onFalse attr-dict `:` type($result)";
  let hasFolder = 1;
}

def TW_CastOp : TW_Op<"cast", [Pure, TW_Pointwise]> {
  let summary = "Converts to another element type";
  let description = [{
    To a float, rounds to nearest even: a cast from `f16` to `f16` therefore
    rounds an operand that was computed in `f32`. From a float to an integer,
    truncates and saturates, and NaN gives 0. Between integers, wraps. To bool,
    tests `x != 0`.
  }];
  let arguments = (ins TW_Tensor:$input);
  let results = (outs TW_Tensor:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasFolder = 1;
}

#endif // TILEWELD_DIALECT_TW_POINTWISEOPS_TD
