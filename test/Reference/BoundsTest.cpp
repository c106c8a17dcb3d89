// The bounds accept what the numerics allow, and no more.

#include "TestKernel.h"

#include <cmath>
#include <numeric>

namespace tileweld {
namespace {

/// Whether the bounds of a scalar accept `value`.
bool accepts(const Bounds &bounds, double value) {
  Result<Tensor> actual = bounds.low.clone();
  actual->setFromDouble(0, value);
  return compareWithBounds(*actual, bounds).matches();
}

Bounds boundScalars(const std::string &result, const std::string &body,
                    double x, double y) {
  return TestKernel(wrap("%x: tensor<f32>, %y: tensor<f32>", result, body))
      .bound({{x}, {y}});
}

TEST(Bounds, ExactArithmeticLeavesNoBit) {
  Bounds bounds =
      boundScalars("tensor<f32>", "%r = tw.div %x, %y : tensor<f32>", 1, 3);
  EXPECT_TRUE(accepts(bounds, 1.0F / 3));
  EXPECT_FALSE(accepts(bounds, std::nextafter(1.0F / 3, 0.0F)));
  EXPECT_FALSE(accepts(bounds, kNan));
}

TEST(Bounds, FunctionsMayBeOffByFiveUlp) {
  Bounds bounds =
      boundScalars("tensor<f32>", "%r = tw.exp %x : tensor<f32>", 0.125, 0);
  EXPECT_TRUE(accepts(bounds, std::exp(0.125) + 5 * 0x1p-23));
  EXPECT_FALSE(accepts(bounds, std::exp(0.125) + 8 * 0x1p-23));
  EXPECT_TRUE(accepts(
      boundScalars("tensor<f32>", "%r = tw.exp %x : tensor<f32>", -100, 0), 0));
}

// Large enough for the shortcut, with a factor that is itself an interval.
TEST(Bounds, AMatrixProductMissesNoTerm) {
  TestKernel kernel(wrap("%x: tensor<70x301x1xf32>, %y: tensor<1x301x67xf32>",
                         "tensor<70x67xf32>", R"(
    %e = tw.exp %x : tensor<70x301x1xf32>
    %a = tw.broadcast %e : tensor<70x301x1xf32> -> tensor<70x301x67xf32>
    %b = tw.broadcast %y : tensor<1x301x67xf32> -> tensor<70x301x67xf32>
    %p = tw.mul %a, %b : tensor<70x301x67xf32>
    %r = tw.reduce sum %p over [1] : tensor<70x301x67xf32> -> tensor<70x67xf32>)"));
  Values x = {0.5, -0.25, 0.125};
  Values y = {1, -2, 3, 0.5, -1};
  Bounds bounds = kernel.bound({x, y});
  for (int64_t index = 0; index < bounds.low.getNumElements(); ++index) {
    double sum = 0;
    for (int64_t k = 0; k < 301; ++k)
      sum += std::exp(x[(index / 67 * 301 + k) % 3]) *
             y[(k * 67 + index % 67) % 5];
    ASSERT_NEAR(bounds.low.getAsDouble(index), sum - 0.006, 0.002);
    ASSERT_NEAR(bounds.high.getAsDouble(index), sum + 0.006, 0.002);
  }
  EXPECT_EQ(kernel.run({x, {kInf, 1, 1}}).front(), kInf);
}

TEST(Bounds, NanMustBeNan) {
  Bounds bounds =
      boundScalars("tensor<f32>", "%r = tw.log %x : tensor<f32>", -1, 0);
  EXPECT_TRUE(accepts(bounds, kNan));
  EXPECT_FALSE(accepts(bounds, 0));
}

TEST(Bounds, FastMathMayUseAReciprocal) {
  TestKernel kernel(wrap("%x: tensor<f32>, %y: tensor<f32>", "tensor<f32>",
                         "%r = tw.div %x, %y : tensor<f32>"));
  float inexact = 41 * (1.0F / 41);
  EXPECT_FALSE(accepts(kernel.bound({{41}, {41}}), inexact));
  EXPECT_TRUE(accepts(kernel.bound({{41}, {41}}, /*fastMath=*/true), inexact));
}

TEST(Bounds, ProductMayBeFused) {
  Bounds bounds = boundScalars(
      "tensor<f32>",
      "%p = tw.mul %x, %x : tensor<f32>\n%r = tw.sub %p, %y : tensor<f32>",
      1 + 0x1p-12, 1 + 0x1p-11);
  EXPECT_TRUE(accepts(bounds, 0));
  EXPECT_TRUE(accepts(bounds, 0x1p-24));
  EXPECT_FALSE(accepts(bounds, 0x1p-21));
}

TEST(Bounds, ComparisonTipsOnlyWhenClose) {
  std::string body =
      "%e = tw.exp %x : tensor<f32>\n%r = tw.compare lt %e, %y : tensor<f32>";
  Bounds close = boundScalars("tensor<i1>", body, 1, std::exp(1.0));
  EXPECT_TRUE(accepts(close, 0) && accepts(close, 1));
  EXPECT_FALSE(accepts(boundScalars("tensor<i1>", body, 1, 2.7183), 0));
}

TEST(Bounds, CastTipsOnlyNearATie) {
  std::string body =
      "%e = tw.exp %x : tensor<f32>\n%s = tw.add %e, %y : tensor<f32>\n"
      "%r = tw.cast %s : tensor<f32> -> tensor<f16>";
  Bounds tie = boundScalars("tensor<f16>", body, 0, 0x1p-11);
  EXPECT_TRUE(accepts(tie, 1) && accepts(tie, 1 + 0x1p-10));
  EXPECT_FALSE(
      accepts(boundScalars("tensor<f16>", body, 0, 0x1p-12), 1 + 0x1p-10));
}

TEST(Bounds, SumMayBeReorderedButMissNoTerm) {
  ReferenceCase drawn = TestKernel(wrap("%x: tensor<10007xf32>", "tensor<f32>",
                                        "%r = tw.reduce sum %x over [0] : "
                                        "tensor<10007xf32> -> tensor<f32>"))
                            .makeCase();
  std::span<float> terms = drawn.inputs[0].as<float>();
  const Bounds &bounds = drawn.results[0].bounds;
  EXPECT_TRUE(
      accepts(bounds, std::accumulate(terms.begin(), terms.end(), 0.0F)));
  EXPECT_FALSE(
      accepts(bounds, std::accumulate(terms.begin(), terms.end() - 1, 0.0F)));
  // In this order the partial sums are as large as they can be.
  std::ranges::sort(terms);
  EXPECT_TRUE(
      accepts(bounds, std::accumulate(terms.begin(), terms.end(), 0.0F)));
}

TEST(ReferenceCase, InputsSuitTheirUsers) {
  ReferenceCase drawn = TestKernel(R"(
    !f = tensor<99xf32>
    func.func @k(%x: !f, %y: !f, %i: tensor<99xi32>) -> (!f {tw.fake}, !f {tw.updates = 1}, !f) {
      %s = tw.sqrt %x : !f
      %g = tw.gather %y[%i] axis 0 : !f, tensor<99xi32> -> !f
      return %x, %s, %g : !f, !f, !f
    })")
                            .makeCase();
  EXPECT_GT(drawn.ranges[0].low, 0);
  EXPECT_LT(drawn.ranges[1].low, 0);
  EXPECT_EQ(drawn.ranges[2].high, 99);
  ASSERT_EQ(drawn.results.size(), 2U);
  EXPECT_EQ(drawn.results[0].argument, 1U);
  EXPECT_EQ(drawn.results[1].argument, 4U);
}

TEST(ReferenceCase, TriesOtherRangesUntilResultsAreFinite) {
  for (std::string op : {"asin", "acosh"})
    EXPECT_EQ(TestKernel(wrap("%x: tensor<99xf32>", "tensor<99xf32>",
                              "%r = tw." + op + " %x : tensor<99xf32>"))
                  .makeCase()
                  .finiteShare,
              1);
}

} // namespace
} // namespace tileweld
