#include "Call.h"

#include "Error.h"
#include "Layout.h"

#include <algorithm>
#include <cstdlib>

namespace tileweld {
namespace {

/// The bytes of one argument.
struct Region {
  uintptr_t begin;
  uintptr_t end;
  const Parameter *parameter;
};

bool isWritten(const Parameter &parameter) {
  return parameter.role != ArgumentRole::Input;
}

TileweldError *refuse(const Parameter &parameter, const std::string &reason) {
  return makeError(TILEWELD_ERROR_VALUE, parameter.describe() + " " + reason);
}

/// Arguments that are only read may overlap each other.
TileweldError *checkOverlaps(std::vector<Region> &regions) {
  std::ranges::sort(regions, {}, &Region::begin);
  // Of those that begin earlier, the ones that reach furthest.
  Region any{};
  Region written{};
  for (const Region &region : regions) {
    if (written.end > region.begin)
      return refuse(*written.parameter,
                    "is written, but overlaps " + region.parameter->describe());
    if (isWritten(*region.parameter)) {
      if (any.end > region.begin)
        return refuse(*region.parameter,
                      "is written, but overlaps " + any.parameter->describe());
      written = region;
    }
    if (region.end > any.end)
      any = region;
  }
  return nullptr;
}

} // namespace

void Call::Free::operator()(std::byte *memory) const { std::free(memory); }

TileweldError *Call::place(const Parameter &parameter,
                           const TileweldTensor &tensor) {
  if (isWritten(parameter) && tensor.isReadOnly)
    return refuse(parameter, "is written, but is read-only");
  if (!tensor.data && countBytes(tensor) > 0)
    return refuse(parameter, "has no memory");
  pointers[parameter.slot] = tensor.data;
  // A CPU kernel's loads work at any address. Weights that are mapped from a
  // file often lie at odd ones, and copying them would cost more than the call.
  bool isOnlyLoaded = !isWritten(parameter) && tensor.device == TILEWELD_HOST;
  if (isPacked(tensor) && (isOnlyLoaded || isAligned(tensor)))
    return nullptr;
  if (isWritten(parameter))
    return refuse(parameter, "is written, so must be contiguous and aligned");
  if (tensor.device != TILEWELD_HOST)
    return refuse(parameter, "is on a GPU, so must be contiguous and aligned");

  auto *copy = static_cast<std::byte *>(std::malloc(countBytes(tensor)));
  if (!copy)
    return makeError(TILEWELD_ERROR_MEMORY,
                     "no memory for a contiguous copy of " +
                         parameter.describe());
  copies.emplace_back(copy);
  pack(tensor, copy);
  pointers[parameter.slot] = copy;
  return nullptr;
}

TileweldError *Call::bind(std::span<const Parameter> parameters,
                          const TileweldTensor *tensors) {
  std::vector<Region> regions;
  regions.reserve(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (TileweldError *error = place(parameters[i], tensors[i]))
      return error;
    auto begin = reinterpret_cast<uintptr_t>(pointers[parameters[i].slot]);
    if (int64_t bytes = countBytes(tensors[i]))
      regions.push_back({begin, begin + bytes, &parameters[i]});
  }
  return checkOverlaps(regions);
}

} // namespace tileweld
