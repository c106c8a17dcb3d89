// A value or a message, for code that cannot link LLVM's `Expected`.

#ifndef TILEWELD_RUNTIME_RESULT_H
#define TILEWELD_RUNTIME_RESULT_H

#include <string>
#include <utility>
#include <variant>

namespace tileweld {

/// Why something failed, in one line for the user.
struct Fault {
  std::string message;
};

template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value = T()) : state(std::move(value)) {}
  Result(Fault fault) : state(std::move(fault)) {}

  /// True on success.
  explicit operator bool() const { return state.index() == 0; }
  T &operator*() { return *std::get_if<T>(&state); }
  const T &operator*() const { return *std::get_if<T>(&state); }
  T *operator->() { return &**this; }
  const T *operator->() const { return &**this; }
  const Fault &fault() const { return *std::get_if<Fault>(&state); }

private:
  std::variant<T, Fault> state;
};

/// The result of an action that yields nothing; `return {}` is success.
using Status = Result<std::monostate>;

} // namespace tileweld

#endif // TILEWELD_RUNTIME_RESULT_H
