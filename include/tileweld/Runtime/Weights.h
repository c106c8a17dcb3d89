// The weights: one buffer with all that a kernel needs of its constant inputs.

#ifndef TILEWELD_RUNTIME_WEIGHTS_H
#define TILEWELD_RUNTIME_WEIGHTS_H

#include "tileweld/Runtime/Launch.h"

#include <array>

namespace tileweld {

/// The buffer begins with these little-endian words: the magic number, the
/// version, its size in bytes, and a fingerprint of what the tensors mean.
using WeightsHeader = std::array<uint64_t, 4>;
/// "TWWEIGHT"
constexpr uint64_t kWeightsMagic = 0x5448474945575754;
constexpr uint64_t kWeightsVersion = 1;

/// Calls the entry that `manifest` describes, whose inputs are `constants` and
/// whose one output is the weights.
Result<Tensor> prepareWeights(const KernelLibrary &library,
                              const Manifest &manifest,
                              std::span<const Tensor> constants);

/// Reads the weights file of the kernel that `manifest` describes.
Result<Tensor> readWeights(const std::filesystem::path &path,
                           const Manifest &manifest);

} // namespace tileweld

#endif // TILEWELD_RUNTIME_WEIGHTS_H
