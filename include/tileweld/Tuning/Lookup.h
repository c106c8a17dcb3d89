// Gives a kernel that is being compiled its tuned schedules.

#ifndef TILEWELD_TUNING_LOOKUP_H
#define TILEWELD_TUNING_LOOKUP_H

#include "tileweld/Schedule/TargetDescription.h"
#include "tileweld/Tuning/Database.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <string>

namespace tileweld {

struct LookupResult {
  /// Whether the schedules were measured on this very kernel.
  bool isTuned = false;
  /// Where the attached schedules came from; empty if none was attached.
  std::string origin;
};

/// Attaches the fused kernel's last winner, else what the nearest tuned shape's
/// settings give here. A record that cannot be used draws a warning. Fails only
/// if the file is there and cannot be read.
llvm::Expected<LookupResult>
applyTunedSchedules(mlir::func::FuncOp kernel, const Database &database,
                    const TargetDescription &target, bool fastMath);

} // namespace tileweld

#endif // TILEWELD_TUNING_LOOKUP_H
