#include "Signature.h"

#include "Error.h"

#include <algorithm>
#include <utility>

namespace tileweld {
namespace {

using Kind = SizeExpr::Kind;

static_assert(static_cast<int>(ElementType::F64) == TILEWELD_FLOAT64,
              "the real types are numbered alike");

TileweldType getType(const Argument &argument) {
  if (!argument.isComplex)
    return static_cast<TileweldType>(argument.type);
  return argument.type == ElementType::F32 ? TILEWELD_COMPLEX64
                                           : TILEWELD_COMPLEX128;
}

bool isKnown(const SizeExpr &size, std::span<const int64_t> dims) {
  if (size.kind == Kind::Symbol)
    return dims[size.value] >= 0;
  return std::ranges::all_of(size.operands, [&](const SizeExpr &operand) {
    return isKnown(operand, dims);
  });
}

/// Sets the one unknown symbol of `size`, if sums and products lead to it.
bool solve(const SizeExpr &size, int64_t value, std::span<int64_t> dims) {
  if (isKnown(size, dims))
    return false;
  if (size.kind == Kind::Symbol) {
    dims[size.value] = std::max<int64_t>(value, 0);
    return true;
  }
  if (size.kind != Kind::Add && size.kind != Kind::Mul)
    return false;
  size_t known = isKnown(size.operands[0], dims) ? 0 : 1;
  if (!isKnown(size.operands[known], dims))
    return false;
  std::optional<int64_t> other = size.operands[known].evaluate(dims);
  if (!other || (size.kind == Kind::Mul && *other == 0))
    return false;
  return solve(size.operands[1 - known],
               size.kind == Kind::Add ? value - *other : value / *other, dims);
}

std::string describeDevice(int32_t device) {
  return device == TILEWELD_HOST ? "the CPU" : "cuda:" + std::to_string(device);
}

template <typename Describe>
std::string describeShape(size_t rank, Describe describeAxis) {
  std::string text = "(";
  for (size_t axis = 0; axis < rank; ++axis)
    text += (axis ? ", " : "") + describeAxis(axis);
  return text + (rank == 1 ? ",)" : ")");
}

} // namespace

std::string Parameter::describe() const {
  return (role == ArgumentRole::Output ? "output '" : "input '") + name + "'";
}

Signature::Signature(const Manifest &manifest)
    : symbols(manifest.symbols), runsOnGPU(manifest.runsOnGPU()) {
  for (size_t slot = 0; slot < manifest.arguments.size(); ++slot) {
    const Argument &argument = manifest.arguments[slot];
    if (argument.role == ArgumentRole::Unused)
      continue;
    parameters.push_back({argument.name, argument.role, getType(argument),
                          argument.shape, slot});
    if (argument.isComplex && !argument.shape.empty())
      parameters.back().shape.pop_back();
    numInputs += argument.isRead();
  }
}

TileweldError *Signature::refuseShape(const Parameter &parameter,
                                      const TileweldTensor &tensor,
                                      std::span<const int64_t> dims) const {
  std::string wanted = describeShape(parameter.shape.size(), [&](size_t axis) {
    const SizeExpr &size = parameter.shape[axis];
    std::string name = size.kind == Kind::Symbol ? symbols[size.value] : "";
    std::optional<int64_t> value =
        isKnown(size, dims) ? size.evaluate(dims) : std::nullopt;
    if (!value)
      return name.empty() ? "?" : name;
    return (name.empty() ? "" : name + "=") + std::to_string(*value);
  });
  std::string given = describeShape(tensor.rank, [&](size_t axis) {
    return std::to_string(tensor.shape[axis]);
  });
  return makeError(TILEWELD_ERROR_VALUE, parameter.describe() +
                                             " must have shape " + wanted +
                                             ", not " + given);
}

TileweldError *Signature::inferDims(std::span<const TileweldTensor> tensors,
                                    int64_t *dims) const {
  std::span<int64_t> sizes(dims, symbols.size());
  for (bool progress = !sizes.empty(); std::exchange(progress, false);) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const std::vector<SizeExpr> &shape = parameters[i].shape;
      if (std::cmp_not_equal(tensors[i].rank, shape.size()))
        return refuseShape(parameters[i], tensors[i], sizes);
      for (size_t axis = 0; axis < shape.size(); ++axis)
        progress |= solve(shape[axis], tensors[i].shape[axis], sizes);
    }
  }
  for (size_t i = 0; i < sizes.size(); ++i)
    if (sizes[i] < 0)
      return makeError(TILEWELD_ERROR_VALUE,
                       "the arguments do not show the extent '" + symbols[i] +
                           "'; give it in dims");
  return check(tensors, dims);
}

TileweldError *Signature::getShape(size_t argument, const int64_t *dims,
                                   int64_t *shape, int32_t *rank) const {
  const Parameter &parameter = parameters[argument];
  *rank = 0;
  for (const SizeExpr &size : parameter.shape) {
    std::optional<int64_t> extent = size.evaluate({dims, symbols.size()});
    if (!extent || *extent < 0 || *rank == TILEWELD_MAX_RANK)
      return makeError(TILEWELD_ERROR_VALUE, "the symbolic extents leave " +
                                                 parameter.describe() +
                                                 " no valid shape");
    shape[(*rank)++] = *extent;
  }
  return nullptr;
}

TileweldError *Signature::checkDevice(const Parameter &parameter,
                                      int32_t device,
                                      int32_t firstDevice) const {
  if (runsOnGPU == (device != TILEWELD_HOST) && device == firstDevice)
    return nullptr;
  std::string wanted =
      runsOnGPU && firstDevice == TILEWELD_HOST
          ? "a CUDA device"
          : describeDevice(runsOnGPU ? firstDevice : TILEWELD_HOST);
  return makeError(TILEWELD_ERROR_VALUE, parameter.describe() + " must be on " +
                                             wanted + ", not on " +
                                             describeDevice(device));
}

TileweldError *Signature::check(std::span<const TileweldTensor> tensors,
                                const int64_t *dims) const {
  std::span<const int64_t> sizes(dims, symbols.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Parameter &parameter = parameters[i];
    const TileweldTensor &tensor = tensors[i];
    if (tensor.type != parameter.type)
      return makeError(TILEWELD_ERROR_TYPE,
                       parameter.describe() + " must be " +
                           tileweldTypeGetName(parameter.type) + ", not " +
                           tileweldTypeGetName(tensor.type));
    if (!std::ranges::equal(parameter.shape,
                            std::span(tensor.shape, tensor.rank),
                            [&](const SizeExpr &size, int64_t extent) {
                              return size.evaluate(sizes) == extent;
                            }))
      return refuseShape(parameter, tensor, sizes);
    if (TileweldError *error =
            checkDevice(parameter, tensor.device, tensors[0].device))
      return error;
  }
  return nullptr;
}

} // namespace tileweld
