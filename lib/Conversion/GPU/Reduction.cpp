// Reductions and row programs. The block walks the parallel loops together, and
// at each of their steps the threads along the reduced loops share a row.

#include "../Elements/Accumulator.h"
#include "../Elements/Partials.h"
#include "CombineThreads.h"
#include "Emitters.h"
#include "RowWalker.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cuda;

namespace {

class ReductionEmitter {
public:
  explicit ReductionEmitter(const Thread &thread)
      : thread(thread), context(thread.context), builder(thread.builder),
        reduced(context.nest.getReducedLoops()) {
    SmallVector<unsigned> updates;
    for (auto [index, output] : llvm::enumerate(context.nest.getOutputs())) {
      if (!(getMask(output.loops) & getMask(reduced)))
        rowOutputs.push_back(index);
      else if (context.isInPlace(index))
        updates.push_back(index);
    }
    passes = planRowPasses(context.nest, updates);
    if (thread.block.combinesThreads())
      isLeader = builder.isBelow(thread.getPlace(reduced), builder.constant(1));
  }

  void emit(CommonStep &rows) {
    switch (context.tile.getPart()) {
    case TilePart::Whole:
      return emitWhole(rows);
    case TilePart::Partial:
      return emitPartial(rows);
    case TilePart::Combine:
      return emitCombine(rows);
    }
  }

private:
  void emitWhole(CommonStep &rows);
  void emitPartial(CommonStep &rows);
  void emitCombine(CommonStep &rows);
  void storeRowOutputs(CommonStep &rows);

  const Thread &thread;
  TileContext &context;
  IndexBuilder &builder;
  LoopList reduced;
  SmallVector<RowPass> passes;
  /// The outputs that have one element for each row.
  SmallVector<unsigned> rowOutputs;
  /// Whether this thread is the first of its row; null if it is the only one.
  Value isLeader;
};

} // namespace

void ReductionEmitter::storeRowOutputs(CommonStep &rows) {
  if (rowOutputs.empty())
    return;
  // The row's other threads may have yet to read what this one overwrites.
  if (isLeader && llvm::any_of(rowOutputs, [&](unsigned output) {
        return context.isInPlace(output);
      }))
    thread.emitBarrier();
  emitWhere(builder, both(builder, rows.isOwn, isLeader),
            [&] { rows.generator.store(rowOutputs); });
}

void ReductionEmitter::emitWhole(CommonStep &rows) {
  RowWalker walker(thread, rows);
  for (const RowPass &pass : passes) {
    Carried totals =
        combineThreads(thread, pass.reductions, walker.walk(pass),
                       &pass == &passes.back() ? isLeader : Value());
    for (auto [reduction, total] : llvm::zip_equal(pass.reductions, totals))
      walker.bind(*reduction, total);
  }
  storeRowOutputs(rows);
}

void ReductionEmitter::emitPartial(CommonStep &rows) {
  const RowPass &pass = passes.front();
  Carried totals = combineThreads(thread, pass.reductions,
                                  RowWalker(thread, rows).walk(pass), isLeader);
  emitWhere(builder, both(builder, rows.isOwn, isLeader), [&] {
    Value part = getPartNumber(context, thread.ranges);
    for (auto [reduction, total, buffer] :
         llvm::zip_equal(pass.reductions, totals, context.tile.getPartials()))
      storeBox(builder, Accumulator(builder, reduction->op).widen(total),
               buffer, getPartialBox(rows.generator, *reduction, part));
  });
}

/// The threads that shared a row now share its parts.
void ReductionEmitter::emitCombine(CommonStep &rows) {
  ArrayRef<const NestOp *> reductions = passes.front().reductions;
  Carried totals;
  for (auto [reduction, buffer] :
       llvm::zip_equal(reductions, context.tile.getPartials())) {
    Accumulator accumulator(builder, reduction->op);
    Type wide = accumulator.getWideType();
    Carried total = builder.emitFor(
        thread.getPlace(reduced),
        builder.extent(context.tiling.getNumTiles(reduced)),
        thread.block.getThreads(reduced),
        accumulator.splatIdentity(wide,
                                  rows.generator.getLanes(reduction->loops)),
        [&](Value part, ValueRange before) {
          return Carried{accumulator.combine(
              before.front(),
              loadBox(builder, buffer,
                      getPartialBox(rows.generator, *reduction, part), wide))};
        });
    totals.push_back(accumulator.narrow(total.front()));
  }
  totals = combineThreads(thread, reductions, totals, isLeader);
  for (auto [reduction, total] : llvm::zip_equal(reductions, totals))
    rows.generator.bind(*reduction, total);
  storeRowOutputs(rows);
}

void cuda::emitReduction(const Thread &thread) {
  thread.emitIfWorking([&] {
    ReductionEmitter emitter(thread);
    emitCommonSteps(thread, {ElementGenerator(thread.context), Value()},
                    thread.context.nest.getParallelLoops(),
                    [&](CommonStep &rows) { emitter.emit(rows); });
  });
}
