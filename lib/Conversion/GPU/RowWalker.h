// Emits one thread's passes over its share of a row.

#ifndef TILEWELD_LIB_CONVERSION_GPU_ROWWALKER_H
#define TILEWELD_LIB_CONVERSION_GPU_ROWWALKER_H

#include "ThreadLoops.h"

#include "tileweld/Analysis/RowPasses.h"

namespace tileweld::cuda {

/// If the schedule keeps the row, its steps are unrolled once and serve all
/// passes, so that whatever one has loaded or computed stays in registers.
class RowWalker {
public:
  RowWalker(const Thread &thread, CommonStep &rows);

  /// Stores the pass's outputs, and returns this thread's total of each of its
  /// reductions.
  Carried walk(const RowPass &pass);
  /// Makes the row's total known to the passes that follow.
  void bind(const NestOp &reduction, mlir::Value total);

private:
  Carried walkKept(const RowPass &pass);
  Carried walkMemory(const RowPass &pass);
  Carried getIdentities(const RowPass &pass, bool isWide) const;
  mlir::Value getTerm(ElementGenerator &step, const NestOp &reduction) const;

  const Thread &thread;
  IndexBuilder &builder;
  CommonStep &rows;
  LoopList reduced;
  std::vector<CommonStep> keptSteps;
};

/// Computes `outputs` on all threads, and stores them where `condition` holds.
void storeWhere(ElementGenerator &step, llvm::ArrayRef<unsigned> outputs,
                mlir::Value condition);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_CONVERSION_GPU_ROWWALKER_H
