#include "tileweld/Runtime/Compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <sstream>

namespace tileweld {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// A prime, so that the sample does not follow one column.
constexpr int64_t kTypicalSamples = 4099;

double getTypicalMagnitude(const Tensor &tensor) {
  std::vector<double> sample;
  int64_t step =
      std::max<int64_t>(tensor.getNumElements() / kTypicalSamples, 1);
  for (int64_t i = 0; i < tensor.getNumElements(); i += step)
    if (double value = tensor.getAsDouble(i);
        std::isfinite(value) && value != 0)
      sample.push_back(std::abs(value));
  if (sample.empty())
    return 0;
  auto middle = sample.begin() + std::ssize(sample) / 2;
  std::ranges::nth_element(sample, middle);
  return *middle;
}

std::string printElement(const Tensor &tensor, int64_t index) {
  std::ostringstream text;
  text.precision(tensor.getType() == ElementType::F64 ? 17 : 9);
  if (isFloat(tensor.getType()))
    text << tensor.getAsDouble(index);
  else if (tensor.getType() == ElementType::U64)
    text << tensor.as<uint64_t>()[index];
  else
    text << tensor.getAsInteger(index);
  return text.str();
}

/// Infinite where the elements differ and are not both finite floats.
double getDistance(const Tensor &actual, const Tensor &expected,
                   int64_t index) {
  if (!isFloat(expected.getType()))
    return actual.getAsInteger(index) == expected.getAsInteger(index)
               ? 0
               : kInfinity;
  double got = actual.getAsDouble(index);
  double want = expected.getAsDouble(index);
  if (got == want || (std::isnan(got) && std::isnan(want)))
    return 0;
  return std::isfinite(got) && std::isfinite(want) ? std::abs(got - want)
                                                   : kInfinity;
}

} // namespace

Tolerance getDefaultTolerance(ElementType type) {
  // The absolute part lets a subnormal result be 0.
  switch (type) {
  case ElementType::F16:
    return {4e-3, 0x1p-24};
  case ElementType::BF16:
    return {2e-2, std::numeric_limits<float>::min()};
  case ElementType::F32:
    return {1e-4, std::numeric_limits<float>::min()};
  case ElementType::F64:
    return {1e-10, std::numeric_limits<double>::min()};
  default:
    return {};
  }
}

Comparison compareTensors(const Tensor &actual, const Tensor &expected,
                          Tolerance tolerance) {
  if (actual.getType() != expected.getType() ||
      actual.getShape() != expected.getShape())
    return {std::max<int64_t>(expected.getNumElements(), 1), kInfinity,
            "is " + describeTensor(actual.getType(), actual.getShape()) +
                ", expected " +
                describeTensor(expected.getType(), expected.getShape())};

  Comparison result;
  if (expected.getNumElements() == 0 ||
      std::memcmp(actual.data(), expected.data(), expected.getNumBytes()) == 0)
    return result;
  double typical = getTypicalMagnitude(expected);
  for (int64_t i = 0; i < expected.getNumElements(); ++i) {
    double distance = getDistance(actual, expected, i);
    if (distance <= tolerance.absolute)
      continue;
    double error = kInfinity;
    if (distance != kInfinity) {
      double scale = std::abs(expected.getAsDouble(i)) + typical;
      error = distance / scale;
      distance -= tolerance.relative * scale;
    }
    result.maxError = std::max(result.maxError, error);
    if (distance > tolerance.absolute && result.wrongElements++ == 0)
      result.firstMismatch = "[" + std::to_string(i) + "] is " +
                             printElement(actual, i) + ", expected " +
                             printElement(expected, i);
  }
  return result;
}

} // namespace tileweld
