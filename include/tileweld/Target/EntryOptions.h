// What a library's entry does beyond passing its arguments to the kernel.

#ifndef TILEWELD_TARGET_ENTRYOPTIONS_H
#define TILEWELD_TARGET_ENTRYOPTIONS_H

#include "tileweld/Runtime/Weights.h"

namespace tileweld {

/// A run of the kernel's arguments that the entry takes as one buffer.
struct WeightsLayout {
  /// Of the first of them, and so of the buffer.
  size_t position = 0;
  std::vector<int64_t> offsets;
  WeightsHeader header{};
  /// Whether the entry writes the header instead of checking it.
  bool isOutput = false;
};

struct EntryOptions {
  std::optional<WeightsLayout> weights;
  /// An object file with `ENTRY_prepare` to link in, if not empty.
  std::string preparation;
  /// For each call of a task in the kernel, the fusion that it is part of. If
  /// not empty, a CPU library gets `ENTRY_profile`.
  std::vector<unsigned> taskFusions;
  /// If not empty, the kernel can also be called by this name as AKG's are. A
  /// GPU's code is then that one device function.
  std::string akgEntry = {};
};

} // namespace tileweld

#endif // TILEWELD_TARGET_ENTRYOPTIONS_H
