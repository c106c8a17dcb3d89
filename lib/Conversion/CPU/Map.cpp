#include "../Elements/Loops.h"
#include "Emitters.h"

using namespace tileweld;

void cpu::emitMap(TileContext &context) {
  auto outputs =
      llvm::to_vector(llvm::seq<unsigned>(context.nest.getOutputs().size()));
  Ranges ranges = getTileRanges(context);
  emitLoops(ElementGenerator(context), context.nest.getParallelLoops(), ranges,
            [&](ElementGenerator &step) { step.store(outputs); });
}
