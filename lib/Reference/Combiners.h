// How the elements of a reduction, a scan or a scatter combine, in any order.
// A combiner has a `State` that `start` gives, `add` advances by one element,
// and `finish` turns into the result.

#ifndef TILEWELD_LIB_REFERENCE_COMBINERS_H
#define TILEWELD_LIB_REFERENCE_COMBINERS_H

#include "Interval.h"

#include <functional>

namespace tileweld::reference {

/// For the operations whose result does not depend on the order.
template <typename T, typename Function>
struct ExactCombiner {
  using Element = T;
  using State = T;

  State start() const { return identity; }
  void add(State &state, T x) const { state = function(state, x); }
  T finish(State state) const { return state; }

  T identity;
  Function function;
};

template <typename T, typename Function>
ExactCombiner(T, Function) -> ExactCombiner<T, Function>;

struct SumCombiner {
  using Element = Real;
  struct State {
    Real sum = {0, 0};
    /// The sum of the terms' magnitudes, which no partial sum exceeds.
    double magnitude = 0;
    double terms = 0;
  };

  /// Blocks keep the error of an `f32` sum within this share of `magnitude`.
  static constexpr double kBlockedError = 1e-5;

  static State start() { return {}; }

  static void add(State &state, Real x) {
    state.sum.low += x.low;
    state.sum.high += x.high;
    state.magnitude += std::max(-x.low, x.high);
    ++state.terms;
  }

  Real finish(const State &state) const {
    Real sum = state.sum;
    if (format.leeway == Leeway::None || state.terms <= 1)
      return format.round(sum);
    // Beside one infinity, a partial sum that overflows to the other gives NaN.
    if (!(state.magnitude <= format.largest))
      return std::isnan(sum.low) && std::isnan(sum.high) ? sum
                                                         : Real::anything();
    double share = (state.terms - 1) * format.epsilon;
    double error = std::min(share, kBlockedError) * state.magnitude;
    return format.round({sum.low - error, sum.high + error});
  }

  RealFormat format;
};

struct ProductCombiner {
  using Element = Real;
  struct State {
    Real product = {1, 1};
    /// The products of the factors above and below 1, between which every
    /// partial product lies.
    double greatest = 1;
    double least = 1;
    double factors = 0;
  };

  static State start() { return {}; }

  static void add(State &state, Real x) {
    state.product = spanCorners(state.product, x, std::multiplies());
    state.greatest *= std::max({-x.low, x.high, 1.0});
    state.least *= std::clamp(std::max(x.low, -x.high), 0.0, 1.0);
    ++state.factors;
  }

  Real finish(const State &state) const {
    if (format.leeway == Leeway::None || state.factors <= 1)
      return format.round(state.product);
    if (!(state.greatest <= format.largest / 2))
      return Real::anything();
    Real product = format.roundWithin(state.product, state.factors);
    double underflow = state.least < 2 * format.smallestNormal
                           ? format.smallestNormal * state.greatest
                           : 0;
    return format.round({product.low - underflow, product.high + underflow});
  }

  RealFormat format;
};

} // namespace tileweld::reference

#endif // TILEWELD_LIB_REFERENCE_COMBINERS_H
