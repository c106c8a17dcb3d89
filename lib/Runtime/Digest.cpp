// A digest is four tensors back to back: the low and high bounds of the sample,
// then those of the sums. Their types and sizes follow from the tensor's.

#include "tileweld/Runtime/Digest.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace tileweld {
namespace {

constexpr int64_t kMaxBlocks = 512;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Summary {
  /// One element of each block.
  Tensor sample;
  Tensor sums;
};

Result<Summary> summarize(const Tensor &tensor) {
  int64_t elements = tensor.getNumElements();
  int64_t blocks = std::min(elements, kMaxBlocks);
  Result<Tensor> sample = Tensor::allocate(tensor.getType(), {blocks});
  Result<Tensor> sums = Tensor::allocate(ElementType::F64, {blocks});
  if (!sample || !sums)
    return (sample ? sums : sample).fault();
  int64_t width = getByteWidth(tensor.getType());
  for (int64_t block = 0; block < blocks; ++block) {
    int64_t begin = elements * block / blocks;
    int64_t end = elements * (block + 1) / blocks;
    // A prime, so that the sample does not follow one column.
    int64_t picked = begin + block * 7919 % (end - begin);
    std::memcpy(sample->data() + block * width, tensor.data() + picked * width,
                width);
    // Rounding is monotonic, so sums in one order keep their terms' order.
    double sum = 0;
    for (int64_t i = begin; i < end; ++i)
      sum += tensor.getAsDouble(i);
    sums->setFromDouble(block, sum);
  }
  return Summary{std::move(*sample), std::move(*sums)};
}

/// Takes two tensors like `like` from the start of `digest`.
Result<Comparison> compareNext(const Tensor &like, std::string_view &digest) {
  Bounds bounds;
  for (Tensor *bound : {&bounds.low, &bounds.high}) {
    Result<Tensor> tensor = like.clone();
    if (!tensor)
      return tensor.fault();
    digest.remove_prefix(digest.copy(reinterpret_cast<char *>(tensor->data()),
                                     like.getNumBytes()));
    *bound = std::move(*tensor);
  }
  return compareWithBounds(like, bounds);
}

} // namespace

Result<std::string> makeDigest(const Bounds &bounds) {
  Result<Summary> low = summarize(bounds.low);
  Result<Summary> high = summarize(bounds.high);
  if (!low || !high)
    return (low ? high : low).fault();
  std::span<double> lowSums = low->sums.as<double>();
  std::span<double> highSums = high->sums.as<double>();
  for (size_t i = 0; i < lowSums.size(); ++i) {
    if (!std::isfinite(lowSums[i]) || !std::isfinite(highSums[i])) {
      lowSums[i] = -kInfinity;
      highSums[i] = kInfinity;
    }
  }
  std::string digest;
  for (const Tensor *part :
       {&low->sample, &high->sample, &low->sums, &high->sums})
    digest.append(reinterpret_cast<const char *>(part->data()),
                  part->getNumBytes());
  return digest;
}

Result<double> checkDigest(const Tensor &actual, std::string_view digest) {
  Result<Summary> summary = summarize(actual);
  if (!summary)
    return summary.fault();
  if (std::ssize(digest) !=
      2 * (summary->sample.getNumBytes() + summary->sums.getNumBytes()))
    return Fault{"the digest is of another tensor"};
  Result<Comparison> sample = compareNext(summary->sample, digest);
  Result<Comparison> sums = compareNext(summary->sums, digest);
  if (!sample || !sums)
    return (sample ? sums : sample).fault();
  if (!sample->matches())
    return Fault{"sample" + sample->firstMismatch};
  if (!sums->matches())
    return Fault{"block sum" + sums->firstMismatch};
  return sample->maxError;
}

} // namespace tileweld
