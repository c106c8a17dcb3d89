// The interpreter's numbers. Each is an interval that holds every value which a
// right kernel may compute; without leeway it is a single point.

#ifndef TILEWELD_LIB_REFERENCE_INTERVAL_H
#define TILEWELD_LIB_REFERENCE_INTERVAL_H

#include "tileweld/Runtime/ElementType.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace tileweld::reference {

/// Which of the freedoms of the numerics the intervals allow for.
enum class Leeway : uint8_t { None, Strict, FastMath };

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A float. Both ends are NaN if it must be NaN. The sign of a zero is not
/// tracked, since sums and maxima leave it open.
struct Real {
  /// Any value, NaN included.
  static Real anything() { return {-kInfinity, kInfinity}; }
  bool isAnything() const { return low == -kInfinity && high == kInfinity; }
  bool isNan() const { return std::isnan(low); }
  bool isPoint() const { return low == high; }
  bool contains(double value) const { return low <= value && value <= high; }

  double low;
  double high;
};

/// Wide enough to order both `int64_t` and `uint64_t`.
using Integer = __int128;

/// An integer or a bool.
struct Whole {
  bool isPoint() const { return low == high; }

  Integer low;
  Integer high;
};

/// The least interval with both `a` and `b` in it.
inline Real join(Real a, Real b) {
  if (a.isNan() || b.isNan())
    return a.isNan() == b.isNan() ? a : Real::anything();
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}
inline Whole join(Whole a, Whole b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

/// The interval between two numbers, in either order.
inline Real between(double a, double b) { return join(Real{a, a}, Real{b, b}); }

/// The range of `function`, which is monotonic in each argument.
template <typename Function>
Real spanCorners(Real x, Real y, Function function) {
  if (x.isPoint() && y.isPoint()) {
    double value = function(x.low, y.low);
    return {value, value};
  }
  if (x.isNan() || y.isNan())
    return x.isNan() ? x : y;
  if (x.isAnything() || y.isAnything())
    return Real::anything();
  return join(between(function(x.low, y.low), function(x.low, y.high)),
              between(function(x.high, y.low), function(x.high, y.high)));
}

/// The arithmetic of `f32` or of `f64`. Rounding is monotonic, so rounding both
/// ends keeps an interval right, and as narrow as it can be.
class RealFormat {
public:
  RealFormat(ElementType type, Leeway leeway)
      : leeway(leeway), isDouble(type == ElementType::F64) {
    isDouble ? setLimits<double>() : setLimits<float>();
  }

  Real round(Real x) const {
    return isDouble
               ? x
               : Real{static_cast<float>(x.low), static_cast<float>(x.high)};
  }

  /// Allows for an error of `ulps`, and for any error in a subnormal result.
  Real roundWithin(Real x, double ulps) const {
    if (leeway == Leeway::None)
      return round(x);
    return round({lower(x.low, ulps), -lower(-x.high, ulps)});
  }

  Real max(Real x, Real y) const {
    return pick(x, y, [](double a, double b) { return std::max(a, b); });
  }
  Real min(Real x, Real y) const {
    return pick(x, y, [](double a, double b) { return std::min(a, b); });
  }

  Leeway leeway;
  bool isDouble;
  double epsilon = 0;
  double smallestNormal = 0;
  double largest = 0;

private:
  template <typename T>
  void setLimits() {
    epsilon = std::numeric_limits<T>::epsilon();
    smallestNormal = std::numeric_limits<T>::min();
    largest = std::numeric_limits<T>::max();
  }

  template <typename Function>
  Real pick(Real x, Real y, Function function) const {
    if (leeway == Leeway::FastMath && (x.isNan() || y.isNan()))
      return Real::anything();
    return spanCorners(x, y, function);
  }

  double lower(double value, double ulps) const {
    if (std::abs(value) < smallestNormal)
      return value < 0 ? -smallestNormal : 0;
    return value * (1 - std::copysign(ulps * epsilon, value));
  }
};

/// The wrapping arithmetic of an integer type.
class WholeFormat {
public:
  explicit WholeFormat(ElementType type) {
    int64_t bits = type == ElementType::Bool ? 1 : 8 * getByteWidth(type);
    mask = (Integer{1} << bits) - 1;
    lowest = isSignedInteger(type) ? -(mask + 1) / 2 : 0;
  }

  Whole getAnything() const { return {lowest, lowest + mask}; }

  Integer wrap(Integer x) const { return ((x - lowest) & mask) + lowest; }
  Whole wrap(Whole x) const {
    Whole wrapped = {wrap(x.low), wrap(x.high)};
    bool isTorn = wrapped.high - wrapped.low != x.high - x.low;
    return isTorn ? getAnything() : wrapped;
  }

  Whole add(Whole x, Whole y) const {
    return wrap(Whole{x.low + y.low, x.high + y.high});
  }
  Whole multiply(Whole x, Whole y) const {
    if (x.isPoint() && y.isPoint()) {
      uint64_t bits =
          static_cast<uint64_t>(x.low) * static_cast<uint64_t>(y.low);
      return wrap(Whole{bits, bits});
    }
    if (std::max({-x.low, x.high, -y.low, y.high}) >> 62 != 0)
      return getAnything();
    auto [low, high] = std::minmax(
        {x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
    return wrap(Whole{low, high});
  }
  static Whole max(Whole x, Whole y) {
    return {std::max(x.low, y.low), std::max(x.high, y.high)};
  }
  static Whole min(Whole x, Whole y) {
    return {std::min(x.low, y.low), std::min(x.high, y.high)};
  }

private:
  Integer lowest;
  Integer mask;
};

} // namespace tileweld::reference

#endif // TILEWELD_LIB_REFERENCE_INTERVAL_H
