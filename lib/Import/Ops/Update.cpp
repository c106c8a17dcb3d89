// Ops that store into inputs: assignments and optimisers' steps.

#include "../OpTable.h"

using namespace mlir;

namespace tileweld {

/// Stores operand 1 into operand 0, and returns what is stored.
static Tensor assign(OpContext &op) {
  op.expectSameType({0, 1});
  Shape shape = op[0].getShape();
  Tensor value = op.operands[1].tensor;
  if (op.expectBroadcastsTo(1, shape))
    value = value.map([&](TensorExpr part) { return part.broadcastTo(shape); });
  op.stores = {{0, value}};
  return value;
}

static Results withFakeFlag(OpContext &op, Tensor result) {
  result.isFake = op.getFlag("fake_output");
  return {result};
}

static Results importAssign(OpContext &op) {
  return withFakeFlag(op, assign(op));
}

static Results importInplaceAssign(OpContext &op) {
  assign(op);
  return withFakeFlag(op, op.operands[2].tensor);
}

static Results importAssignAdd(OpContext &op) {
  TensorExpr sum = op[0] + op[1];
  op.stores = {{0, sum}};
  return {sum};
}

static TensorExpr blend(TensorExpr old, TensorExpr fresh, TensorExpr kept) {
  return kept * old + (1 - kept) * fresh;
}

static Results importAdam(OpContext &op) {
  auto [weights, m, v, beta1Power, beta2Power, rate, beta1, beta2, epsilon,
        gradient] = op.take<10>();
  m = blend(m, gradient, beta1);
  v = blend(v, square(gradient), beta2);
  TensorExpr direction =
      op.getFlag("use_nesterov") ? blend(m, gradient, beta1) : m;
  TensorExpr step = rate * sqrt(1 - beta2Power) / (1 - beta1Power);
  weights = weights - step * direction / (sqrt(v) + epsilon);
  op.stores = {{0, weights}, {1, m}, {2, v}};
  return {weights, m, v};
}

static Results importAdamWeightDecay(OpContext &op) {
  auto [weights, m, v, rate, beta1, beta2, epsilon, decay, gradient] =
      op.take<9>();
  m = blend(m, gradient, beta1);
  v = blend(v, square(gradient), beta2);
  weights = weights - rate * (m / (sqrt(v) + epsilon) + decay * weights);
  op.stores = {{0, weights}, {1, m}, {2, v}};
  return {weights, m, v};
}

static Results importLambMoments(OpContext &op) {
  auto [gradient, v, m, weights, beta1, oneMinusBeta1, beta2, oneMinusBeta2,
        epsilon, steps, usesDecay, decay] = op.take<12>();
  v = beta2 * v + oneMinusBeta2 * square(gradient);
  m = beta1 * m + oneMinusBeta1 * gradient;
  TensorExpr unbiasedM = m / (1 - combine<PowOp>(beta1, steps));
  TensorExpr unbiasedV = v / (1 - combine<PowOp>(beta2, steps));
  op.stores = {{1, v}, {2, m}};
  return {unbiasedM / (sqrt(unbiasedV) + epsilon) +
              weights * (decay * usesDecay),
          v, m};
}

static Results importLambWeights(OpContext &op) {
  auto [weightNorm, updateNorm, rate, update, weights] = op.take<5>();
  TensorExpr trust =
      where((weightNorm > 0) & (updateNorm > 0), weightNorm / updateNorm, 1);
  weights = weights - trust * rate * update;
  op.stores = {{4, weights}};
  return {weights};
}

static Results importClipByNorm(OpContext &op) {
  auto [squaredNorm, threshold, substitute, least] = op.take<4>();
  TensorExpr isAbove = squaredNorm > threshold;
  TensorExpr norm = sqrt(where(isAbove, squaredNorm, substitute));
  return {maximum(where(isAbove, norm, squaredNorm), least)};
}

void addUpdateOps(OpTable &table) {
  table.add({
      {"Adam", 10, kFormula, importAdam},
      {"AdamWeightDecay", 9, kFormula, importAdamWeightDecay},
      {"Assign", 2, TakesComplex, importAssign},
      {"AssignAdd", 2, kArithmetic, importAssignAdd},
      {"ClipByNormNoDivSum", 4, kFormula, importClipByNorm},
      {"InplaceAssign", 3, TakesComplex, importInplaceAssign},
      {"LambApplyOptimizerAssign", 12, kFormula, importLambMoments},
      {"LambApplyWeightAssign", 5, kFormula, importLambWeights},
  });
}

} // namespace tileweld
