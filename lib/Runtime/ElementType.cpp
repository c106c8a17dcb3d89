#include "tileweld/Runtime/ElementType.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tileweld {
namespace {

struct TypeInfo {
  std::string_view name;
  int64_t bytes;
};

/// In the order of `ElementType`.
constexpr std::array<TypeInfo, 13> kTypes{{{"bool", 1},
                                           {"int8", 1},
                                           {"int16", 2},
                                           {"int32", 4},
                                           {"int64", 8},
                                           {"uint8", 1},
                                           {"uint16", 2},
                                           {"uint32", 4},
                                           {"uint64", 8},
                                           {"float16", 2},
                                           {"bfloat16", 2},
                                           {"float32", 4},
                                           {"float64", 8}}};

/// Rounds to the 16-bit format with `fractionBits` bits after the point.
template <int fractionBits>
uint16_t roundTo16Bits(double value) {
  constexpr int minExponent = 2 - (1 << (14 - fractionBits));
  constexpr uint64_t infinity = 0x7FFF >> fractionBits << fractionBits;
  constexpr uint64_t doubleInfinity = uint64_t{0x7FF} << 52;
  constexpr uint64_t leadingOne = uint64_t{1} << 52;

  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t sign = (bits >> 48) & 0x8000;
  uint64_t magnitude = bits << 1 >> 1;
  if (magnitude > doubleInfinity)
    return sign | infinity | 1 << (fractionBits - 1);

  int exponent = static_cast<int>(magnitude >> 52) - 1023;
  int dropped = 52 - fractionBits + std::max(minExponent - exponent, 0);
  if (dropped > 53)
    return sign;
  uint64_t significand = (magnitude & (leadingOne - 1)) | leadingOne;
  uint64_t isOdd = (significand >> dropped) & 1;
  uint64_t half = uint64_t{1} << (dropped - 1);
  uint64_t rounded = (significand + half - 1 + isOdd) >> dropped;
  // The leading one, and any carry out of the fraction, add to the exponent.
  uint64_t biased = std::max(exponent - minExponent, 0);
  return sign | std::min((biased << fractionBits) + rounded, infinity);
}

} // namespace

int64_t getByteWidth(ElementType type) {
  return kTypes[static_cast<size_t>(type)].bytes;
}

std::string_view getTypeName(ElementType type) {
  return kTypes[static_cast<size_t>(type)].name;
}

std::optional<ElementType> parseTypeName(std::string_view name) {
  const auto *found = std::ranges::find(kTypes, name, &TypeInfo::name);
  if (found == kTypes.end())
    return std::nullopt;
  return static_cast<ElementType>(found - kTypes.begin());
}

uint16_t roundToF16(double value) { return roundTo16Bits<10>(value); }
uint16_t roundToBF16(double value) { return roundTo16Bits<7>(value); }

float extendF16(uint16_t bits) {
  uint32_t sign = (bits & 0x8000U) << 16;
  uint32_t magnitude = bits & 0x7FFFU;
  if (magnitude >= 0x7C00)
    return std::bit_cast<float>(sign | 0x7F800000 | magnitude << 13);
  if (magnitude >= 0x400)
    return std::bit_cast<float>(sign | ((magnitude << 13) + (112 << 23)));
  float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
  return sign ? -subnormal : subnormal;
}

float extendBF16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

} // namespace tileweld
