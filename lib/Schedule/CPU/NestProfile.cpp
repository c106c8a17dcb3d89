#include "Choices.h"

#include "tileweld/Analysis/Cost.h"
#include "tileweld/Dialect/TW/Kernel.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

/// A full-size tensor in memory that is contiguous along another loop than the
/// innermost.
static const LoopList *findTransposedAccess(const LoopNest &nest) {
  for (ArrayRef<Indexed> accesses : {nest.getLoads(), nest.getOutputs()})
    for (const Indexed &access : accesses)
      if (access.loops.size() > 1 && nest.spansAllLoops(access.loops) &&
          access.loops.back() != nest.getLoops().size() - 1)
        return &access.loops;
  return nullptr;
}

static bool multipliesBroadcasts(const LoopNest &nest) {
  return llvm::any_of(nest.getReductions(), [&](const NestOp *reduction) {
    const NestOp *product = nest.getProducer(reduction->operands[0].value);
    return product && isa<MulOp>(product->op) &&
           llvm::all_of(product->operands, [&](const Indexed &factor) {
             return isa_and_nonnull<BroadcastOp>(factor.value.getDefiningOp());
           });
  });
}

static int64_t getFootprint(const LoopNest &nest, int64_t ownBytes) {
  // Keeps a kernel of very many tiny fusions from taking quadratic time.
  constexpr int64_t kMinBytes = 64 << 10;
  Value output = nest.getOutputs().front().value;
  Operation *fusion = output.getParentRegion()->getParentOp();
  auto kernel = dyn_cast<func::FuncOp>(fusion->getParentOp());
  if (!kernel || ownBytes < kMinBytes ||
      !llvm::all_of(fusion->getUsers(), llvm::IsaPred<func::ReturnOp>))
    return ownBytes;
  int64_t bytes = 0;
  auto add = [&](Type tensor) {
    Extent size = getProduct(getShape(tensor)) * getElementBytes(tensor);
    bytes = std::min(bytes + std::min(size.estimate(), kMaxTensorBytes),
                     kMaxTensorBytes);
  };
  llvm::for_each(kernel.getArgumentTypes(), add);
  for (auto [index, result] : llvm::enumerate(kernel.getResultTypes()))
    if (!isFakeResult(kernel, index) && !getUpdatedArgument(kernel, index))
      add(result);
  return std::max(bytes, ownBytes);
}

/// Too few columns leave most lanes idle, which a reduction along the terms
/// does not.
static std::optional<Contraction> findPackable(const LoopNest &nest,
                                               int64_t registerLanes) {
  std::optional<Contraction> contraction = Contraction::match(nest);
  if (contraction &&
      2 * nest.getIterations(contraction->columns.loops).estimate() <
          registerLanes)
    return std::nullopt;
  return contraction;
}

NestProfile::NestProfile(const LoopNest &nest, const TargetDescription &target)
    : nest(nest), target(target), parallel(nest.getParallelLoops()),
      reduced(nest.getReducedLoops()), contracts(multipliesBroadcasts(nest)),
      registerLanes(target.vectorBytes / 4),
      numParallel(nest.getIterations(parallel).estimate()),
      numReduced(nest.getIterations(reduced).estimate()),
      bytesRead(getBytesRead(nest)), bytesWritten(getBytesWritten(nest)),
      footprint(getFootprint(nest, bytesRead + bytesWritten)),
      costPerElement(getArithmeticCost(nest) / getElements()) {
  ArrayRef<Loop> loops = nest.getLoops();
  isStatic = llvm::all_of(
      loops, [](const Loop &loop) { return loop.extent.isStatic(); });
  reducesColumns = !reduced.empty() && !loops.back().reduced;

  contraction = findPackable(nest, registerLanes);

  bool runsInOrder = llvm::is_contained({LoopShape::Scan, LoopShape::Scatter},
                                        nest.getShape());
  if (runsInOrder) {
    laneLoops = parallel;
    return;
  }
  laneLoops = llvm::to_vector<4>(llvm::seq<unsigned>(loops.size()));
  const LoopList *transposed = findTransposedAccess(nest);
  transposes = transposed != nullptr;
  if (transposes)
    rowLoops = *transposed;
  else
    rowLoops = reducesColumns && !contracts ? reduced : parallel;
  if (!transposes && !rowLoops.empty() && rowLoops.back() == laneLoops.back())
    rowLoops.pop_back();
}
