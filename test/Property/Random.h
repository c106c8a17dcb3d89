#ifndef TILEWELD_TEST_PROPERTY_RANDOM_H
#define TILEWELD_TEST_PROPERTY_RANDOM_H

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace tileweld {

/// Unlike the standard distributions, draws the same with every library.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  /// From 0 to `count - 1`.
  int64_t below(uint64_t count) {
    return static_cast<int64_t>(engine() % count);
  }
  bool chance(int percent) { return below(100) < percent; }

  template <typename Range>
  auto pick(const Range &choices) {
    return *std::next(std::begin(choices), below(std::size(choices)));
  }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <typename Range>
  void shuffle(Range &range) {
    for (size_t i = std::size(range); i > 1; --i)
      std::swap(range[i - 1], range[below(i)]);
  }

private:
  std::mt19937_64 engine;
};

} // namespace tileweld

#endif // TILEWELD_TEST_PROPERTY_RANDOM_H
