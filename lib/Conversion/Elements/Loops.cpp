#include "Loops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace tileweld;

/// The first `size` iterations of `outer` from `begin`. Where no piece can be
/// short, the count is a constant and LLVM can unroll.
static LoopRange cutRange(TileContext &context, unsigned loop,
                          const LoopRange &outer, Value begin, int64_t size) {
  bool isEven = context.nest.getLoops()[loop].extent.divideExactly(size) &&
                outer.bound.value_or(0) % size == 0;
  Value end = context.builder.add(begin, size);
  return {begin, isEven ? end : context.builder.min(end, outer.end), size};
}

Ranges tileweld::getTileRanges(TileContext &context) {
  Ranges ranges;
  for (auto [index, loop] : llvm::enumerate(context.nest.getLoops())) {
    LoopRange whole{
        context.builder.constant(0), context.builder.extent(loop.extent),
        loop.extent.isStatic() ? std::optional(loop.extent.getFactor())
                               : std::nullopt};
    std::optional<int64_t> size = context.tiling.getTileSize(index);
    ranges.push_back(size ? cutRange(context, index, whole,
                                     context.tile.getOffsets()[index], *size)
                          : whole);
  }
  return ranges;
}

Carried
tileweld::emitBlocks(TileContext &context, unsigned loop, int64_t size,
                     const Ranges &ranges, ValueRange init,
                     function_ref<Carried(const Ranges &, ValueRange)> body) {
  const LoopRange &range = ranges[loop];
  if (range.bound && *range.bound <= size)
    return body(ranges, init);
  return context.builder.emitFor(
      range.begin, range.end, size, init, [&](Value begin, ValueRange carried) {
        Ranges block = ranges;
        block[loop] = cutRange(context, loop, range, begin, size);
        return body(block, carried);
      });
}

using WidthEmitter =
    function_ref<Carried(Value start, int64_t width, ValueRange)>;

static Carried emitSteps(IndexBuilder &builder, Value begin, Value end,
                         int64_t width, ValueRange init, WidthEmitter body) {
  return builder.emitFor(begin, end, width, init,
                         [&](Value start, ValueRange carried) {
                           return body(start, width, carried);
                         });
}

/// The remainder is known, so one step of exactly that width takes it.
static Carried emitStaticLoop(IndexBuilder &builder, const LoopRange &range,
                              int64_t extent, int64_t width, ValueRange init,
                              WidthEmitter body) {
  Value tailStart = builder.constant(extent - extent % width);
  Carried carried =
      emitSteps(builder, range.begin, builder.min(range.end, tailStart), width,
                init, body);
  Value isLast = builder.isEqual(range.end, builder.constant(extent));
  return builder.emitIf(isLast, carried, [&] {
    return body(tailStart, extent % width, carried);
  });
}

/// The remainder is unknown, so ever narrower steps take it.
static Carried emitSymbolicLoop(IndexBuilder &builder, const LoopRange &range,
                                ArrayRef<int64_t> widths, ValueRange init,
                                WidthEmitter body) {
  Carried carried = init;
  Value begin = range.begin;
  for (int64_t width : widths) {
    Value size = builder.sub(range.end, begin);
    Value end = builder.sub(range.end, builder.createOrFold<arith::RemUIOp>(
                                           size, builder.constant(width)));
    carried = emitSteps(builder, begin, end, width, carried, body);
    begin = end;
  }
  return carried;
}

Carried tileweld::emitLoops(const ElementGenerator &outer,
                            ArrayRef<unsigned> loops, const Ranges &ranges,
                            ValueRange init, StepEmitter body) {
  if (loops.empty()) {
    ElementGenerator innermost = outer;
    return body(innermost, init);
  }
  TileContext &context = outer.getContext();
  unsigned loop = loops.front();
  auto emitInner = [&](Value start, int64_t width, ValueRange carried) {
    return emitLoops(outer.enter(loop, start, width), loops.drop_front(),
                     ranges, carried, body);
  };

  const LoopRange &range = ranges[loop];
  const Extent &extent = context.nest.getLoops()[loop].extent;
  int64_t width = context.tiling.getWidth(loop);
  if (!context.tiling.hasTail(loop))
    return range.bound == width ? emitInner(range.begin, width, init)
                                : emitSteps(context.builder, range.begin,
                                            range.end, width, init, emitInner);
  if (extent.isStatic())
    return emitStaticLoop(context.builder, range, extent.getFactor(), width,
                          init, emitInner);
  SmallVector<int64_t> widths{width};
  for (int64_t lanes = context.target.vectorBytes / 4; lanes >= 4; lanes /= 4)
    if (lanes < width)
      widths.push_back(lanes);
  widths.push_back(1);
  return emitSymbolicLoop(context.builder, range, widths, init, emitInner);
}

void tileweld::emitLoops(const ElementGenerator &outer,
                         ArrayRef<unsigned> loops, const Ranges &ranges,
                         function_ref<void(ElementGenerator &)> body) {
  emitLoops(outer, loops, ranges, {}, [&](ElementGenerator &step, ValueRange) {
    body(step);
    return Carried();
  });
}
