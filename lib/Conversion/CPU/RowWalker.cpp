#include "RowWalker.h"

#include "../Elements/Shuffles.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

/// The most terms that one lane adds up in `f32`. Each addition errs by at most
/// 2^-24 of the total, and by half that on average as the total grows: 4e-6.
constexpr int64_t kMaxNarrowTerms = 128;

namespace {

/// Each reduction has a vector of accumulators as large as a full step, so
/// lanes are only combined with each other at the end of a block.
class RowWalker {
public:
  RowWalker(const ElementGenerator &rows, const RowPass &pass,
            const KeptBuffers &kept)
      : context(rows.getContext()), rows(rows), pass(pass), kept(kept),
        reduced(context.nest.getReducedLoops()) {
    for (const NestOp *reduction : pass.reductions) {
      accumulators.emplace_back(context.builder, reduction->op);
      const LoopList &loops = reduction->operands.front().loops;
      SmallVector<int64_t> &box = boxes.emplace_back(rows.getWidths(loops));
      for (auto [loop, width] : llvm::zip_equal(loops, box))
        if (llvm::is_contained(reduced, loop))
          width = context.tiling.getWidth(loop);
    }
  }

  /// Runs the inner loops, and as much of the next as stays short enough, in
  /// the narrow type; adds the total of each such block to a wide one.
  Carried walk(const Ranges &ranges);

private:
  Carried getWideIdentities() {
    int64_t lanes = rows.getLanes(context.nest.getParallelLoops());
    return llvm::map_to_vector(
        accumulators, [&](const Accumulator &accumulator) {
          return accumulator.splatIdentity(accumulator.getWideType(), lanes);
        });
  }

  Carried accumulateNarrow(const ElementGenerator &outer,
                           ArrayRef<unsigned> loops, const Ranges &ranges) {
    Carried init;
    for (auto [accumulator, box] : llvm::zip_equal(accumulators, boxes))
      init.push_back(accumulator.splatIdentity(accumulator.getElementType(),
                                               llvm::product_of(box)));
    return collapse(emitLoops(outer, loops, ranges, init,
                              [&](ElementGenerator &step, ValueRange totals) {
                                Carried next = combine(totals, getTerms(step));
                                for (const NestOp *op : pass.reused)
                                  if (Value buffer = kept.lookup(op))
                                    step.keep(*op, buffer);
                                step.store(pass.outputs);
                                return next;
                              }));
  }

  /// Leaves one lane for each row.
  Carried collapse(Carried totals) {
    for (auto [total, accumulator, fullBox, reduction] :
         llvm::zip_equal(totals, accumulators, boxes, pass.reductions)) {
      SmallVector<int64_t> box = fullBox;
      for (auto [axis, loop] :
           llvm::enumerate(reduction->operands.front().loops))
        if (llvm::is_contained(reduced, loop))
          total = accumulator.collapse(total, box, axis);
    }
    return totals;
  }

  /// The step's operand of each reduction, padded to a full step.
  Carried getTerms(ElementGenerator &step) {
    Carried terms;
    for (auto [accumulator, box, reduction] :
         llvm::zip_equal(accumulators, boxes, pass.reductions)) {
      const Indexed &operand = reduction->operands.front();
      terms.push_back(resizeBox(
          context.builder, step.get(operand), step.getWidths(operand.loops),
          box, SmallVector<int64_t>(box.size(), 0),
          accumulator.getPadding(accumulator.getElementType())));
    }
    return terms;
  }

  Carried combine(ValueRange totals, ValueRange terms) {
    Carried combined;
    for (auto [accumulator, total, term] :
         llvm::zip_equal(accumulators, totals, terms))
      combined.push_back(accumulator.combine(total, term));
    return combined;
  }

  TileContext &context;
  const ElementGenerator &rows;
  const RowPass &pass;
  const KeptBuffers &kept;
  LoopList reduced;
  SmallVector<Accumulator> accumulators;
  SmallVector<SmallVector<int64_t>> boxes;
};

} // namespace

Carried RowWalker::walk(const Ranges &ranges) {
  bool widens = llvm::any_of(accumulators, [](const Accumulator &accumulator) {
    return accumulator.getWideType() != accumulator.getElementType();
  });
  int64_t budget = kMaxNarrowTerms;
  size_t outerLoops = widens ? reduced.size() : 0;
  for (; outerLoops > 0; --outerLoops) {
    unsigned loop = reduced[outerLoops - 1];
    std::optional<int64_t> bound = ranges[loop].bound;
    int64_t width = context.tiling.getWidth(loop);
    if (!bound || *bound > budget * width)
      break;
    budget /= llvm::divideCeilSigned(*bound, width);
  }
  if (outerLoops == 0)
    return accumulateNarrow(rows, reduced, ranges);

  unsigned blocked = reduced[outerLoops - 1];
  ArrayRef<unsigned> loops = reduced;
  return emitLoops(
      rows, loops.take_front(outerLoops - 1), ranges, getWideIdentities(),
      [&](ElementGenerator &outer, ValueRange init) {
        return emitBlocks(
            context, blocked, budget * context.tiling.getWidth(blocked), ranges,
            init, [&](const Ranges &block, ValueRange totals) {
              return combine(
                  totals, accumulateNarrow(
                              outer, loops.drop_front(outerLoops - 1), block));
            });
      });
}

Carried cpu::emitRowPass(const ElementGenerator &rows, const RowPass &pass,
                         const Ranges &ranges, const KeptBuffers &kept) {
  return RowWalker(rows, pass, kept).walk(ranges);
}
