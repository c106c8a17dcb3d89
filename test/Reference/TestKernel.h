// A kernel parsed from text, whose tensors are lists of doubles.

#ifndef TILEWELD_TEST_REFERENCE_TESTKERNEL_H
#define TILEWELD_TEST_REFERENCE_TESTKERNEL_H

#include "tileweld/Dialect/TW/TWOps.h"
#include "tileweld/Reference/Interpreter.h"
#include "tileweld/Reference/ReferenceCase.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

#include <limits>

namespace tileweld {

using Values = std::vector<double>;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline Values getValues(const Tensor &tensor) {
  Values values(tensor.getNumElements());
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = tensor.getAsDouble(i);
  return values;
}

class TestKernel {
public:
  explicit TestKernel(const std::string &text, std::vector<int64_t> dims = {})
      : dims(std::move(dims)) {
    context.loadDialect<TWDialect, mlir::func::FuncDialect>();
    module = mlir::parseSourceString<mlir::ModuleOp>(text, &context);
    if (!module)
      std::abort();
    function = *module->getOps<mlir::func::FuncOp>().begin();
  }

  /// Each list repeats to fill its input.
  std::vector<Tensor> makeInputs(const std::vector<Values> &lists) const {
    std::vector<Tensor> inputs = makeCase().inputs;
    for (auto [input, list] : llvm::zip_equal(inputs, lists))
      for (int64_t i = 0; i < input.getNumElements(); ++i)
        input.setFromDouble(i, list[i % list.size()]);
    return inputs;
  }

  Values run(const std::vector<Values> &lists) const {
    return getValues(get(interpret(function, makeInputs(lists), dims))[0]);
  }

  Bounds bound(const std::vector<Values> &lists, bool fastMath = false) const {
    return std::move(
        get(boundResults(function, makeInputs(lists), dims, fastMath))[0]);
  }

  ReferenceCase makeCase() const {
    return get(makeReferenceCase(function, {.dims = dims}));
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
  std::vector<int64_t> dims;

private:
  template <typename T>
  static T get(mlir::FailureOr<T> result) {
    if (mlir::failed(result))
      std::abort();
    return std::move(*result);
  }
};

/// A kernel whose `body` defines its one result, `%r`.
inline std::string wrap(const std::string &arguments, const std::string &result,
                        const std::string &body) {
  return "func.func @k(" + arguments + ") -> " + result + " {\n" + body +
         "\nreturn %r : " + result + "\n}";
}

} // namespace tileweld

#endif // TILEWELD_TEST_REFERENCE_TESTKERNEL_H
