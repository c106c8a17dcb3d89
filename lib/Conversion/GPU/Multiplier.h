// Multiplies the factors of one stage into the sums that a thread keeps.

#ifndef TILEWELD_LIB_CONVERSION_GPU_MULTIPLIER_H
#define TILEWELD_LIB_CONVERSION_GPU_MULTIPLIER_H

#include "FactorStages.h"

namespace tileweld::cuda {

/// The sums are a list of vectors, each of `getLanes()`.
class Multiplier {
public:
  static std::unique_ptr<Multiplier> create(const Thread &thread,
                                            const BlockContraction &plan,
                                            const FactorStages &rows,
                                            const FactorStages &columns);
  virtual ~Multiplier() = default;

  virtual int64_t getLanes() const = 0;
  virtual Carried multiply(mlir::Value stage, Carried sums) const = 0;

  using RunVisitor = llvm::function_ref<void(mlir::Value run, mlir::Value row,
                                             mlir::Value column)>;
  /// Visits the sums in runs along the block's columns.
  virtual void forEachRun(mlir::ValueRange sums, RunVisitor visit) const = 0;
};

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_CONVERSION_GPU_MULTIPLIER_H
