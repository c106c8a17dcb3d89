// Tile sizes that were found for AKG, as the first trials of a search.

#ifndef TILEWELD_TUNING_AKGHINTS_H
#define TILEWELD_TUNING_AKGHINTS_H

#include "tileweld/Tuning/TuningProblem.h"

#include "llvm/Support/JSON.h"

#include <optional>
#include <string>
#include <vector>

namespace tileweld {

/// The tile sizes of one axis: the outer is like a task's, the inner a step's.
struct AxisHint {
  bool operator==(const AxisHint &other) const = default;

  int64_t outer;
  int64_t inner;
};

/// For each of AKG's loop nests, its axes from the outermost.
using TilingHint = std::vector<std::vector<AxisHint>>;

/// Reads a `dim` string, in groups of four or in the long form of six.
llvm::Expected<TilingHint> parseAkgDim(llvm::StringRef dim);

/// The `dim` string that an AKG tiling repository has for a kernel's JSON.
std::optional<std::string> findAkgDim(const llvm::json::Value &repository,
                                      const llvm::json::Value &kernel);

/// Seeds each family with the schedules nearest to the hint. AKG numbers its
/// axes after its own folding, so they are matched from the innermost.
void seedFromHint(TuningProblem &problem, const TilingHint &hint,
                  mlir::MLIRContext *context);

} // namespace tileweld

#endif // TILEWELD_TUNING_AKGHINTS_H
