#include "tileweld/Runtime/Compare.h"
#include "tileweld/Runtime/Inputs.h"
#include "tileweld/Runtime/Timing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

using namespace tileweld;

namespace {

Tensor makeVector(ElementType type, const std::vector<double> &values) {
  Tensor tensor = std::move(*Tensor::allocate(type, {std::ssize(values)}));
  for (int64_t i = 0; i < std::ssize(values); ++i)
    tensor.setFromDouble(i, values[i]);
  return tensor;
}

/// Each finite value survives, and each midpoint goes to its even neighbour.
void checkRounding(uint16_t (*round)(double), float (*extend)(uint16_t),
                   uint16_t infinity) {
  for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    double value = extend(bits);
    double middle = (value + extend(bits + 1)) / 2;
    ASSERT_EQ(round(value), bits);
    ASSERT_EQ(round(-value), bits | 0x8000);
    ASSERT_EQ(round(middle), bits + bits % 2);
    ASSERT_EQ(round(std::nextafter(middle, 0.0)), bits);
    ASSERT_EQ(round(std::nextafter(middle, HUGE_VAL)), bits + 1);
  }
  EXPECT_EQ(round(1e300), infinity);
  EXPECT_EQ(round(1e-300), 0);
  EXPECT_EQ(extend(infinity), INFINITY);
  EXPECT_TRUE(std::isnan(extend(round(NAN))));
}

TEST(ElementType, RoundsToF16) {
  checkRounding(roundToF16, extendF16, 0x7C00);
  EXPECT_EQ(extendF16(0x3C00), 1);
  EXPECT_EQ(extendF16(1), 0x1p-24);
  EXPECT_EQ(roundToF16(65519.9), 0x7BFF);
  EXPECT_EQ(roundToF16(65520), 0x7C00);
}

TEST(ElementType, RoundsToBF16) {
  checkRounding(roundToBF16, extendBF16, 0x7F80);
  EXPECT_EQ(extendBF16(0x3F80), 1);
}

TEST(Tensor, IsAlignedInEveryColor) {
  for (unsigned color : {0, 1, 13, 64, 1000}) {
    Result<Tensor> tensor = Tensor::allocate(ElementType::F16, {3, 7}, color);
    ASSERT_TRUE(tensor);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor->data()) % 64, 0U);
    EXPECT_EQ(tensor->getNumBytes(), 42);
  }
}

TEST(Tensor, RefusesImpossibleShapes) {
  int64_t huge = int64_t{1} << 40;
  EXPECT_FALSE(Tensor::allocate(ElementType::F32, {-1}));
  EXPECT_FALSE(Tensor::allocate(ElementType::F32, {huge, huge}));
  EXPECT_TRUE(Tensor::allocate(ElementType::F32, {huge, huge, 0}));
}

TEST(Tensor, ExtendsIntegersBySignedness) {
  EXPECT_EQ(makeVector(ElementType::I8, {-1}).getAsInteger(0), -1);
  EXPECT_EQ(makeVector(ElementType::U8, {255}).getAsInteger(0), 255);
  EXPECT_EQ(makeVector(ElementType::U64, {0x1p63}).getAsDouble(0), 0x1p63);
  EXPECT_EQ(makeVector(ElementType::Bool, {0.5}).getAsInteger(0), 1);
}

std::set<double> drawValues(ElementType type, ValueRange range) {
  Tensor tensor = std::move(*Tensor::allocate(type, {1000}));
  fillRandom(tensor, range, 1);
  std::set<double> values;
  for (int64_t i = 0; i < tensor.getNumElements(); ++i)
    values.insert(tensor.getAsDouble(i));
  return values;
}

TEST(Inputs, FillTheirRange) {
  using Values = std::set<double>;
  EXPECT_EQ(drawValues(ElementType::I32, {-1, 2}), (Values{-1, 0, 1}));
  EXPECT_EQ(drawValues(ElementType::U8, {-5, 2}), (Values{0, 1}));
  EXPECT_EQ(drawValues(ElementType::I8, {126, 900}), (Values{126, 127}));
  EXPECT_EQ(drawValues(ElementType::Bool, {5, 9}), (Values{0, 1}));
  EXPECT_EQ(drawValues(ElementType::F32, {3, 3}), (Values{3}));
  Values floats = drawValues(ElementType::F32, {-2, 6});
  EXPECT_NEAR(*floats.begin(), -1.95, 0.05);
  EXPECT_NEAR(*floats.rbegin(), 5.95, 0.05);
}

TEST(Inputs, FollowSplitMix64) {
  EXPECT_EQ(getInputSeed(0, 0), 0xE220A8397B1DCDAF);
  EXPECT_EQ(getInputSeed(0, 1), 0x6E789E6AA1B965F4U);
}

Comparison compare(ElementType type, const std::vector<double> &actual,
                   const std::vector<double> &expected) {
  return compareWithBounds(
      makeVector(type, actual),
      {makeVector(type, expected), makeVector(type, expected)});
}

TEST(Compare, ScalesWithTheTypicalValue) {
  Comparison result = compare(ElementType::F32, {100, 100, 0.5}, {100, 100, 0});
  EXPECT_EQ(result.wrongElements, 1);
  EXPECT_EQ(result.firstMismatch, "[2] is 0.5, expected 0");
  EXPECT_DOUBLE_EQ(result.maxError, 0.005);
}

TEST(Compare, SpecialValuesAndIntegersMustMatch) {
  EXPECT_TRUE(
      compare(ElementType::F32, {-NAN, INFINITY}, {NAN, INFINITY}).matches());
  EXPECT_EQ(compare(ElementType::F32, {NAN, 1, 3e38, -INFINITY},
                    {1, NAN, INFINITY, INFINITY})
                .wrongElements,
            4);
  EXPECT_FALSE(compare(ElementType::I32, {1000001}, {1000000}).matches());
  EXPECT_FALSE(compare(ElementType::F32, {1}, {1, 1}).matches());
}

TEST(Timing, InterpolatesQuantiles) {
  EXPECT_EQ(getQuantile({4, 1, 3, 2}, 0.5), 2.5);
  EXPECT_EQ(getQuantile({4, 1, 3, 2}, 1), 4);
  EXPECT_EQ(getQuantile({7}, 0.3), 7);
}

TEST(Timing, PreparesEachSample) {
  int prepared = 0;
  int64_t calls = 0;
  Timing timing = measure([&] { ++calls; }, 3,
                          [&] {
                            ++prepared;
                            calls = 0;
                          });
  EXPECT_EQ(prepared, 3);
  EXPECT_EQ(calls, timing.callsPerSample);
}

} // namespace
