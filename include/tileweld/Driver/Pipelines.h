// The order of the passes.

#ifndef TILEWELD_DRIVER_PIPELINES_H
#define TILEWELD_DRIVER_PIPELINES_H

#include "tileweld/Driver/Compile.h"

#include "mlir/Pass/PassManager.h"

namespace tileweld {

// Each of these adds to a pass manager of modules.

/// From imported ops to fusions.
void buildFusionPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);
/// Gives the default to each fusion with no schedule.
void buildSchedulePipeline(mlir::OpPassManager &passes,
                           const CompileOptions &options);
/// From scheduled fusions to tasks shared between threads or, for a GPU, to
/// launches of emitted tiles.
void buildTaskPipeline(mlir::OpPassManager &passes,
                       const CompileOptions &options);
/// From tasks to the LLVM dialect.
void buildEmissionPipeline(mlir::OpPassManager &passes,
                           const CompileOptions &options);

/// Registers `tw-prepare`, which is the first of these, and `tw-lower`, which
/// is the other three.
void registerPipelines();

} // namespace tileweld

#endif // TILEWELD_DRIVER_PIPELINES_H
