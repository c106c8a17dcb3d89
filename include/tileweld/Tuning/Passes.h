// The tuning pass. Whoever can compile and run kernels lends it an evaluator.

#ifndef TILEWELD_TUNING_PASSES_H
#define TILEWELD_TUNING_PASSES_H

#include "tileweld/Tuning/CandidateEvaluator.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

#include <functional>
#include <memory>

namespace tileweld {

#define GEN_PASS_DECL
#include "tileweld/Tuning/Passes.h.inc"

/// Makes the evaluator for the fused kernel in `module`, as `options` ask.
using EvaluatorFactory =
    std::function<llvm::Expected<std::unique_ptr<CandidateEvaluator>>(
        mlir::ModuleOp module, const TunePassOptions &options)>;

std::unique_ptr<mlir::Pass> createTunePass(EvaluatorFactory factory,
                                           const TunePassOptions &options = {});

} // namespace tileweld

#endif // TILEWELD_TUNING_PASSES_H
