#include "tileweld/Runtime/Compare.h"

#include <algorithm>
#include <cmath>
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

bool isWithin(const Tensor &actual, const Bounds &bounds, int64_t index) {
  if (actual.getType() == ElementType::U64) {
    uint64_t got = actual.as<uint64_t>()[index];
    return bounds.low.as<uint64_t>()[index] <= got &&
           got <= bounds.high.as<uint64_t>()[index];
  }
  int64_t got = actual.getAsInteger(index);
  return bounds.low.getAsInteger(index) <= got &&
         got <= bounds.high.getAsInteger(index);
}

bool isWithin(double got, double low, double high) {
  if (std::isnan(got))
    return std::isnan(low) || (low == -kInfinity && high == kInfinity);
  return low <= got && got <= high;
}

std::string printBounds(const Bounds &bounds, int64_t index) {
  std::string low = printElement(bounds.low, index);
  std::string high = printElement(bounds.high, index);
  return low == high ? low : low + " to " + high;
}

} // namespace

Comparison compareWithBounds(const Tensor &actual, const Bounds &bounds) {
  if (actual.getType() != bounds.low.getType() ||
      actual.getShape() != bounds.low.getShape())
    return {std::max<int64_t>(bounds.low.getNumElements(), 1), kInfinity,
            "is " + describeTensor(actual.getType(), actual.getShape()) +
                ", expected " +
                describeTensor(bounds.low.getType(), bounds.low.getShape())};

  Comparison result;
  double typical = getTypicalMagnitude(bounds.low);
  for (int64_t i = 0; i < actual.getNumElements(); ++i) {
    bool isRight = false;
    double error = 0;
    if (isFloat(actual.getType())) {
      double got = actual.getAsDouble(i);
      double low = bounds.low.getAsDouble(i);
      double high = bounds.high.getAsDouble(i);
      double middle = low / 2 + high / 2;
      isRight = isWithin(got, low, high);
      error = std::abs(got - middle) / (std::abs(middle) + typical);
    } else {
      isRight = isWithin(actual, bounds, i);
    }
    if (!std::isfinite(error) || error == 0)
      error = isRight ? 0 : kInfinity;
    result.maxError = std::max(result.maxError, error);
    if (!isRight && result.wrongElements++ == 0)
      result.firstMismatch = "[" + std::to_string(i) + "] is " +
                             printElement(actual, i) + ", expected " +
                             printBounds(bounds, i);
  }
  return result;
}

} // namespace tileweld
