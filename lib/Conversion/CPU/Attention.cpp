// Attention. A task packs its queries once, and then for each block of keys
// that a mask does not hide multiplies, weighs and adds up in the cache.

#include "../Builder/Lanes.h"
#include "../Elements/Accumulator.h"
#include "../Elements/Partials.h"
#include "../Elements/ScoreRanges.h"
#include "../Elements/Scores.h"
#include "../Elements/Shuffles.h"
#include "AttentionProducts.h"
#include "Emitters.h"
#include "Scratch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

using Kind = ScoreNode::Kind;

namespace {

/// The pointwise work on one block, and on one vector of its rows.
class BlockWeigher {
public:
  BlockWeigher(TileContext &context, const PackedAttention &plan,
               const AttentionPanels &panels, const KeyBlock &block,
               bool isClear, Value firstRow)
      : context(context), builder(context.builder), plan(plan),
        attention(plan.attention), panels(panels), block(block),
        isClear(isClear), firstRow(firstRow), rows(getRows(context, plan)) {}

  static int64_t getRows(TileContext &context, const PackedAttention &plan) {
    return plan.hasFewRows
               ? plan.paddedRows
               : std::min(plan.unit,
                          context.target.vectorBytes /
                              getElementBytes(plan.attention.getElementType()));
  }

  void emit();

private:
  using ScoresEmitter = function_ref<Carried(ScoreGenerator &, Value key,
                                             int64_t keys, ValueRange)>;
  Carried forEachStep(ValueRange init, Value shift, ScoresEmitter body);
  Value emitLeaf(unsigned number, Value key, int64_t keys, Value shift);
  Value updateMaximum();
  void rescale(Value factor);
  Value addKeys(const Attention::Total &total, Value before, Value terms,
                int64_t keys);

  Box getBox(Value key, int64_t keys) const {
    return {{plan.getSpan(attention.keys), key, keys},
            {plan.paddedRows, firstRow, rows}};
  }
  Box getRowBox() const { return {{plan.paddedRows, firstRow, rows}}; }
  Value load(const Panel &panel, ArrayRef<BoxSide> box) const {
    return loadBox(builder, panel.buffer, box, panel.type);
  }

  TileContext &context;
  IndexBuilder &builder;
  const PackedAttention &plan;
  const Attention &attention;
  const AttentionPanels &panels;
  const KeyBlock &block;
  bool isClear;
  Value firstRow;
  int64_t rows;
};

class AttentionEmitter {
public:
  explicit AttentionEmitter(TileContext &context)
      : context(context), builder(context.builder), plan(context.tiling),
        attention(plan.attention), scratch(context.tile),
        panels(plan, std::bind_front(&Scratch::allocate, &scratch)) {}

  void emit();

private:
  void alternateEnds(Ranges &ranges);
  void forEachPiece(ArrayRef<unsigned> loops, const Ranges &ranges,
                    function_ref<void(const Ranges &)> body);
  void beginSweep(const Ranges &ranges);
  void emitBlock(const Ranges &ranges, const Extent &stride);
  void sweep(const Ranges &ranges);
  BlockVerdict judge(const Ranges &ranges);
  void finishSweep(const Ranges &ranges);
  Interval scan(const Indexed &value, const Ranges &ranges) {
    SmallVector<int64_t> widths = getReadingStep(context, plan, value);
    // As with a bias whose heads lie together. One at a time, each element
    // would wait for the one before.
    if (llvm::product_of(widths) == 1)
      widths = getReadingStep(context, plan, value, attention.keys.back());
    return scanRange(context, value, ranges, widths);
  }

  TileContext &context;
  IndexBuilder &builder;
  PackedAttention plan;
  const Attention &attention;
  Scratch scratch;
  AttentionPanels panels;
  /// Of the sweep at hand: its rows with their padding, and the ranges of the
  /// nodes that are the same for all keys.
  Value numLanes;
  DenseMap<unsigned, Interval> rowRanges;
};

} // namespace

//===----------------------------------------------------------------------===//
// From scores to weights
//===----------------------------------------------------------------------===//

Value BlockWeigher::emitLeaf(unsigned number, Value key, int64_t keys,
                             Value shift) {
  const ScoreNode &node = attention.nodes[number];
  auto spread = [&](Value vector, function_ref<int64_t(int64_t)> getLane) {
    return shuffleLanes(builder, vector,
                        llvm::map_to_vector(llvm::seq(keys * rows), getLane));
  };
  if (node.kind == Kind::Product)
    return load(panels.scores[node.product], getBox(key, keys));
  if (node.kind == Kind::Grid)
    return load(panels.leaves[number], getBox(key, keys));
  if (node.kind == Kind::Row || node.kind == Kind::Shift)
    return spread(node.kind == Kind::Row
                      ? load(panels.leaves[number], getRowBox())
                      : shift,
                  [&](int64_t lane) { return lane % rows; });

  unsigned loop = attention.keys.back();
  ElementGenerator start =
      enterStarts(ElementGenerator(context), node.value.loops, block.ranges);
  if (!(context.nest.getVarying(node.value) & getMask(loop)))
    return spread(start.get(node.value), [](int64_t) { return 0; });
  Value position = builder.add(block.ranges[loop].begin, key);
  if (plan.hasFewRows)
    return spread(start.enter(loop, position, keys).get(node.value),
                  [&](int64_t lane) { return lane / rows; });
  // A broadcast from memory needs no shuffle.
  return concatLanes(
      builder, llvm::map_to_vector(llvm::seq(keys), [&](int64_t next) {
        return shuffleLanes(
            builder,
            start.enter(loop, builder.add(position, next), 1).get(node.value),
            SmallVector<int64_t>(rows, 0));
      }));
}

Carried BlockWeigher::forEachStep(ValueRange init, Value shift,
                                  ScoresEmitter body) {
  // Independent registers hide the latency of a total.
  int64_t lanes = context.target.vectorBytes / 4 * (plan.hasFewRows ? 2 : 4);
  int64_t width = std::min<int64_t>(
      std::max<int64_t>(lanes / rows, 1),
      llvm::bit_floor<uint64_t>(plan.getSpan(attention.keys).getFactor()));
  return emitKeySteps(builder, block, width, init,
                      [&](Value key, int64_t keys, ValueRange before) {
                        auto getLeaf = [&](unsigned node) {
                          return emitLeaf(node, key, keys, shift);
                        };
                        ScoreGenerator scores(builder, attention, getLeaf);
                        if (isClear)
                          scores.dropMasks(keys * rows);
                        return body(scores, key, keys, before);
                      });
}

Value BlockWeigher::addKeys(const Attention::Total &total, Value before,
                            Value terms, int64_t keys) {
  Accumulator accumulator(builder, total.reduction->op);
  std::array box{keys, rows};
  return accumulator.combine(before, accumulator.collapse(terms, box, 0));
}

/// Scales what has been gathered under an earlier shift.
void BlockWeigher::rescale(Value factor) {
  for (auto [total, sums] : llvm::zip_equal(attention.totals, panels.totals)) {
    if (!total.isShifted)
      continue;
    Value wide =
        Accumulator(builder, total.reduction->op).convert(factor, sums.type);
    auto scale = [&](const Box &box, Value by) {
      storeBox(builder, arith::MulFOp::create(builder, load(sums, box), by),
               sums.buffer, box);
      return Carried();
    };
    Extent columns = plan.getSpan(total.columns);
    bool isAlongColumns = plan.hasFewRows && total.values;
    int64_t step = isAlongColumns ? std::gcd(columns.getFactor(),
                                             context.target.vectorBytes / 4)
                                  : 1;
    builder.emitFor(
        builder.constant(0), builder.extent(columns), step, {},
        [&](Value column, ValueRange) {
          if (!isAlongColumns)
            return scale({{columns, column, 1}, getRowBox().front()}, wide);
          for (int64_t row : llvm::seq(plan.numRows))
            scale({{plan.numRows, builder.constant(row), 1},
                   {columns, column, step}},
                  shuffleLanes(builder, wide, SmallVector<int64_t>(step, row)));
          return Carried();
        });
  }
}

/// Returns the new shift.
Value BlockWeigher::updateMaximum() {
  const Attention::Total &total = *attention.getMaximum();
  const Panel &maxima = panels.totals[*attention.maximum];
  Value old = load(maxima, getRowBox());
  Value maximum =
      forEachStep(old, {},
                  [&](ScoreGenerator &scores, Value key, int64_t keys,
                      ValueRange before) {
                    Value terms = scores.get(total.term);
                    storeBox(builder, terms, panels.unshifted.buffer,
                             getBox(key, keys));
                    return Carried{addKeys(total, before.front(), terms, keys)};
                  })
          .front();
  storeBox(builder, maximum, maxima.buffer, getRowBox());
  Value shift = getShift(builder, maximum);
  Lanes before(builder, old);
  // Before the first visible key, there is nothing to scale.
  Lanes isStale = (before != before.wrap(maximum)) &
                  (before != -std::numeric_limits<double>::infinity());
  builder.emitIf(isStale.any(), {}, [&] {
    rescale(getRescaling(builder, old, shift));
    return Carried();
  });
  return shift;
}

void BlockWeigher::emit() {
  const Attention::Total *maximum = attention.getMaximum();
  Value shift = maximum ? updateMaximum() : Value();
  SmallVector<size_t> plain;
  Carried identities;
  for (auto [index, total] : llvm::enumerate(attention.totals)) {
    if (total.values || &total == maximum)
      continue;
    Accumulator accumulator(builder, total.reduction->op);
    plain.push_back(index);
    identities.push_back(
        accumulator.splatIdentity(accumulator.getElementType(), rows));
  }

  Carried sums = forEachStep(
      identities, shift,
      [&](ScoreGenerator &scores, Value key, int64_t keys, ValueRange before) {
        if (maximum)
          scores.bind(maximum->term, load(panels.unshifted, getBox(key, keys)));
        // The weights may overwrite the scores.
        for (const Attention::Total &total : attention.totals)
          scores.get(total.term);
        for (auto [total, weights] :
             llvm::zip_equal(attention.totals, panels.weights))
          if (total.values)
            storeBox(builder, scores.get(total.term), weights.buffer,
                     getBox(key, keys));
        Carried after;
        for (auto [index, sum] : llvm::zip_equal(plain, before)) {
          const Attention::Total &total = attention.totals[index];
          after.push_back(addKeys(total, sum, scores.get(total.term), keys));
        }
        return after;
      });
  for (auto [index, sum] : llvm::zip_equal(plain, sums)) {
    const Panel &totals = panels.totals[index];
    storeBox(builder,
             Accumulator(builder, attention.totals[index].reduction->op)
                 .combine(load(totals, getRowBox()), sum),
             totals.buffer, getRowBox());
  }
}

//===----------------------------------------------------------------------===//
// The sweep
//===----------------------------------------------------------------------===//

/// A thread has tasks that follow each other, and under a mask their work grows
/// from one end of the rows to the other. So they come from both ends in turn.
void AttentionEmitter::alternateEnds(Ranges &ranges) {
  if (attention.masks.empty() || attention.rows.empty())
    return;
  unsigned loop = attention.rows.back();
  std::optional<int64_t> size = context.tiling.getTileSize(loop);
  if (!size)
    return;
  LoopRange &range = ranges[loop];
  Value task =
      arith::DivUIOp::create(builder, range.begin, builder.constant(*size));
  Value two = builder.constant(2);
  Value half = arith::DivUIOp::create(builder, task, two);
  Value fromEnd = builder.sub(
      builder.add(builder.extent(context.tiling.getNumTiles(loop)), -1), half);
  Value isEven = builder.isEqual(arith::RemUIOp::create(builder, task, two),
                                 builder.constant(0));
  range.begin = builder.mul(
      arith::SelectOp::create(builder, isEven, half, fromEnd), *size);
  const Extent &extent = context.nest.getLoops()[loop].extent;
  range.end = builder.add(range.begin, *size);
  if (!extent.divideExactly(*size))
    range.end = builder.min(range.end, builder.extent(extent));
}

void AttentionEmitter::forEachPiece(ArrayRef<unsigned> loops,
                                    const Ranges &ranges,
                                    function_ref<void(const Ranges &)> body) {
  if (loops.empty())
    return body(ranges);
  emitBlocks(context, loops.front(), plan.getSpan(loops.front()).getFactor(),
             ranges, {}, [&](const Ranges &piece, ValueRange) {
               forEachPiece(loops.drop_front(), piece, body);
               return Carried();
             });
}

void AttentionEmitter::beginSweep(const Ranges &ranges) {
  bool isEven = llvm::all_of(attention.rows, [&](unsigned loop) {
    return context.nest.getLoops()[loop]
        .extent.divideExactly(plan.getSpan(loop))
        .has_value();
  });
  numLanes = builder.constant(plan.paddedRows);
  if (!isEven && !plan.hasFewRows) {
    Box last;
    for (unsigned loop : attention.rows)
      last.push_back(
          {plan.getSpan(loop),
           builder.add(builder.sub(ranges[loop].end, ranges[loop].begin), -1),
           1});
    numLanes = arith::AndIOp::create(
        builder, builder.add(getOffset(builder, last), plan.unit),
        builder.constant(~(plan.unit - 1)));
  }
  // The padding's results are dropped, but stale subnormals would be slow.
  if (!isEven || plan.paddedRows != plan.numRows)
    for (const Panel &panel :
         llvm::concat<const Panel>(panels.queries, panels.leaves))
      if (panel.buffer)
        panel.fill(builder, builder.getZeroAttr(panel.type));

  for (auto [product, queries] :
       llvm::zip_equal(attention.products, panels.queries))
    queries.pack(context, product.queries, ranges);
  for (auto [total, sums] : llvm::zip_equal(attention.totals, panels.totals))
    sums.fill(builder,
              Accumulator(builder, total.reduction->op).getIdentity(sums.type));
  for (auto [index, node] : llvm::enumerate(attention.nodes)) {
    if (node.kind == Kind::Row)
      panels.leaves[index].pack(context, node.value, ranges);
    if (!attention.masks.empty() &&
        (node.kind == Kind::Row || node.kind == Kind::Uniform))
      rowRanges[index] = scan(node.value, ranges);
  }
}

BlockVerdict AttentionEmitter::judge(const Ranges &ranges) {
  Value leastMaximum;
  if (attention.maximum) {
    const Panel &maxima = panels.totals[*attention.maximum];
    Value all = loadBox(
        builder, maxima.buffer,
        BoxSide{plan.numRows, builder.constant(0), plan.numRows}, maxima.type);
    leastMaximum = getRange(builder, all, all, maxima.type).low;
  }
  return judgeBlock(
      builder, attention,
      [&](unsigned node) {
        auto known = rowRanges.find(node);
        return known != rowRanges.end()
                   ? known->second
                   : scan(attention.nodes[node].value, ranges);
      },
      leastMaximum);
}

/// The next block is `stride` blocks on.
void AttentionEmitter::emitBlock(const Ranges &ranges, const Extent &stride) {
  unsigned loop = attention.keys.back();
  int64_t span = plan.getSpan(loop).getFactor();
  int64_t granule =
      std::gcd(std::gcd(span, context.nest.getLoops()[loop].extent.getFactor()),
               context.tiling.getTileSize(loop).value_or(0));
  KeyBlock block{ranges,
                 granule == span
                     ? builder.constant(span)
                     : builder.sub(ranges[loop].end, ranges[loop].begin),
                 granule, stride * span};
  auto weigh = [&](bool isClear) {
    // The nodes that the totals need, given the masks that are dropped.
    SmallVector<bool> isNeeded(attention.nodes.size());
    for (const Attention::Total &total : attention.totals)
      isNeeded[total.term] = true;
    for (size_t index : llvm::reverse(llvm::seq(isNeeded.size()))) {
      const ScoreNode &node = attention.nodes[index];
      if (!isNeeded[index] ||
          (isClear && llvm::is_contained(
                          llvm::map_range(attention.masks,
                                          std::mem_fn(&Attention::Mask::node)),
                          index)))
        continue;
      for (unsigned operand : node.operands)
        isNeeded[operand] = true;
      if (node.kind == Kind::Grid)
        panels.leaves[index].pack(context, node.value, ranges);
    }
    builder.emitFor(
        builder.constant(0), numLanes, BlockWeigher::getRows(context, plan), {},
        [&](Value firstRow, ValueRange) {
          BlockWeigher(context, plan, panels, block, isClear, firstRow).emit();
          return Carried();
        });
  };
  auto emitVisible = [&](Value isClear) {
    AttentionProducts products(context, plan, panels, block, numLanes);
    for (size_t index : llvm::seq(attention.products.size()))
      products.multiplyKeys(index);
    if (isClear)
      builder.emitIfElse(isClear, [&] { weigh(true); }, [&] { weigh(false); });
    else
      weigh(/*isClear=*/false);
    for (auto [index, total] : llvm::enumerate(attention.totals))
      if (total.values)
        products.addValues(index);
  };
  if (attention.masks.empty())
    return emitVisible({});
  BlockVerdict verdict = judge(ranges);
  builder.emitIfElse(
      verdict.isHidden, [] {}, [&] { emitVisible(verdict.isClear); });
}

/// A mask may hide all but the start of a cache, so the parts of a split take
/// the blocks in turn.
void AttentionEmitter::sweep(const Ranges &ranges) {
  unsigned loop = attention.keys.back();
  int64_t span = plan.getSpan(loop).getFactor();
  std::optional<int64_t> tile = context.tiling.getTileSize(loop);
  if (attention.masks.empty() || attention.keys.size() != 1 || !tile ||
      *tile % span != 0)
    return forEachPiece(attention.keys, ranges,
                        [&](const Ranges &block) { emitBlock(block, 1); });
  Extent parts = context.tiling.getNumTiles(loop);
  Value first = builder.mul(getPartNumber(context, ranges), span);
  Value end = builder.extent(context.nest.getLoops()[loop].extent);
  builder.emitFor(builder.constant(0), builder.constant(*tile), span, {},
                  [&](Value turn, ValueRange) {
                    Value begin = builder.add(first, builder.mul(turn, parts));
                    return builder.emitIf(builder.isBelow(begin, end), {}, [&] {
                      Ranges block = ranges;
                      block[loop] = {begin,
                                     builder.min(builder.add(begin, span), end),
                                     span};
                      emitBlock(block, parts);
                      return Carried();
                    });
                  });
}

void AttentionEmitter::finishSweep(const Ranges &ranges) {
  auto load = [&](ElementGenerator &step, const Attention::Total &total) {
    return panels.totals[&total - attention.totals.begin()].load(
        step, ranges, total.reduction->loops);
  };
  if (context.tile.getPart() == TilePart::Whole) {
    for (const LoopList &loops : listOutputLoops(context.nest))
      emitLoops(ElementGenerator(context), loops, ranges,
                [&](ElementGenerator &step) {
                  finishTotals(step, attention, loops, load);
                });
    return;
  }
  Value part = getPartNumber(context, ranges);
  for (const Attention::Total &total : attention.totals)
    emitLoops(ElementGenerator(context), total.reduction->loops, ranges,
              [&](ElementGenerator &step) {
                storePart(step, attention, total, part, load(step, total));
              });
}

void AttentionEmitter::emit() {
  Ranges tile = getTileRanges(context);
  alternateEnds(tile);
  forEachPiece(attention.batch, tile, [&](const Ranges &ranges) {
    beginSweep(ranges);
    sweep(ranges);
    finishSweep(ranges);
  });
}

void cpu::emitAttention(TileContext &context) {
  if (context.tile.getPart() != TilePart::Combine)
    return AttentionEmitter(context).emit();
  Attention attention = *Attention::match(context.nest);
  for (const LoopList &loops : listOutputLoops(context.nest))
    emitLoops(ElementGenerator(context), loops, getTileRanges(context),
              [&](ElementGenerator &step) {
                finishTotals(
                    step, attention, loops,
                    [&](ElementGenerator &at, const Attention::Total &total) {
                      return combineParts(at, attention, total);
                    });
              });
}
