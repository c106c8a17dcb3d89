#include "Choices.h"

#include "../Misfit.h"

#include "tileweld/Analysis/Cost.h"
#include "tileweld/Analysis/RowPasses.h"
#include "tileweld/Schedule/BlockContraction.h"

using namespace mlir;
using namespace tileweld;

/// Counts every input that runs along the row, as it is loaded at the start.
static int64_t countKeptValues(const LoopNest &nest) {
  LoopMask reduced = getMask(nest.getReducedLoops());
  int64_t values = llvm::count_if(nest.getLoads(), [&](const Indexed &load) {
    return (getMask(load.loops) & reduced) != 0;
  });
  for (const RowPass &pass : planRowPasses(nest))
    values += std::ssize(pass.reused);
  return std::max<int64_t>(values, 1);
}

cuda::NestProfile::NestProfile(const LoopNest &nest,
                               const TargetDescription &target)
    : nest(nest), target(target),
      all(llvm::to_vector<4>(llvm::seq<unsigned>(nest.getLoops().size()))),
      parallel(nest.getParallelLoops()), reduced(nest.getReducedLoops()),
      hasRows(!nest.getReductions().empty()),
      reducesColumns(!reduced.empty() && !nest.getLoops().back().reduced),
      numParallel(nest.getIterations(parallel).estimate()),
      numReduced(nest.getIterations(reduced).estimate()),
      bytesRead(getBytesRead(nest)), bytesWritten(getBytesWritten(nest)),
      costPerElement(getArithmeticCost(nest) / getElements()),
      contraction(matchForBlocks(nest)),
      hasTensorCores(contraction && findTensorCoreType(nest, *contraction)) {
  int64_t largest = 0;
  auto measure = [&](Value tensor, ArrayRef<unsigned> loops) {
    if (nest.spansAllLoops(loops))
      largest = std::max(largest, getElementBytes(tensor.getType()));
  };
  for (ArrayRef<Indexed> accesses : {nest.getLoads(), nest.getOutputs()}) {
    for (const Indexed &access : accesses) {
      measure(access.value, access.loops);
      if (!transposed && isTransposed(nest, access))
        transposed = &access;
    }
  }
  for (const NestOp &op : nest.getOps())
    if (op.source)
      measure(op.source, op.loops);
  elementBytes = largest ? largest : 4;
  if (nest.getShape() == LoopShape::RowProgram)
    keptValues = countKeptValues(nest);
}

llvm::Error cuda::verifyForTarget(const NestProfile &profile,
                                  ScheduleAttr schedule) {
  if (llvm::Error error = Tiling::verify(profile.nest, schedule))
    return error;
  if (profile.target.mayRequestSharedMemory)
    return llvm::Error::success();
  Tiling tiling(profile.nest, schedule);
  int64_t bytes = BlockTiling(tiling).getSharedBytes();
  if (bytes > kMaxSharedBytes)
    return misfit("a block needs {0} bytes of shared memory, but its launcher "
                  "gives only {1}",
                  bytes, kMaxSharedBytes);
  return llvm::Error::success();
}
