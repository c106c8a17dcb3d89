#include "ThreadLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cuda;

namespace {

/// How the threads share one loop. In a round, each of them takes one step.
struct Rounds {
  Rounds(const Thread &thread, unsigned loop)
      : range(thread.ranges[loop]), width(thread.context.tiling.getWidth(loop)),
        stride(width * thread.block.getThreads(loop)),
        count(thread.block.getSteps(loop)), place(thread.getPlace(loop)),
        lead(thread.builder.mul(place, width)) {
    const Extent &extent = thread.context.nest.getLoops()[loop].extent;
    areFull = range.bound.value_or(0) % stride == 0 &&
              extent.divideExactly(stride).has_value();
    areEqual = areFull && range.bound && extent.divideExactly(*range.bound);
  }

  const LoopRange &range;
  int64_t width;
  /// The iterations in one round.
  int64_t stride;
  /// The most rounds in a tile.
  std::optional<int64_t> count;
  Value place;
  /// How far into a round this thread's step lies.
  Value lead;
  /// Whether each round that begins has a step for every thread.
  bool areFull;
  /// Whether each tile also has all `count` of them.
  bool areEqual;
};

} // namespace

using WidthEmitter =
    function_ref<Carried(Value start, int64_t width, ValueRange)>;

static Carried emitFullSteps(IndexBuilder &builder, const Rounds &rounds,
                             Value end, ValueRange init, WidthEmitter body) {
  Value first = builder.add(rounds.range.begin, rounds.lead);
  auto emitFirst = [&] { return body(first, rounds.width, init); };
  if (rounds.count == 1)
    return rounds.areEqual
               ? emitFirst()
               : builder.emitIf(builder.isBelow(first, end), init, emitFirst);
  if (!rounds.areEqual)
    return builder.emitFor(first, end, rounds.stride, init,
                           [&](Value start, ValueRange carried) {
                             return body(start, rounds.width, carried);
                           });
  // With constant bounds LLVM unrolls, and the loads are in flight together.
  return builder.emitFor(
      builder.constant(0), builder.constant(*rounds.range.bound), rounds.stride,
      init, [&](Value shift, ValueRange carried) {
        return body(builder.add(first, shift), rounds.width, carried);
      });
}

Carried cuda::emitOwnSteps(const Thread &thread, const ElementGenerator &outer,
                           ArrayRef<unsigned> loops, ValueRange init,
                           StepEmitter body) {
  if (loops.empty()) {
    ElementGenerator innermost = outer;
    return body(innermost, init);
  }
  IndexBuilder &builder = thread.builder;
  unsigned loop = loops.front();
  auto emitInner = [&](Value start, int64_t width, ValueRange carried) {
    return emitOwnSteps(thread, outer.enter(loop, start, width),
                        loops.drop_front(), carried, body);
  };

  Rounds rounds(thread, loop);
  Value end = rounds.range.end;
  if (!thread.context.tiling.hasTail(loop))
    return emitFullSteps(builder, rounds, end, init, emitInner);
  Value tailStart = builder.createOrFold<arith::SubIOp>(
      end, builder.createOrFold<arith::RemUIOp>(
               end, builder.constant(rounds.width)));
  Carried carried = emitFullSteps(builder, rounds, tailStart, init, emitInner);
  Value first = builder.add(tailStart, rounds.place);
  int64_t threads = thread.block.getThreads(loop);
  if (threads >= rounds.width)
    return builder.emitIf(builder.isBelow(first, end), carried,
                          [&] { return emitInner(first, 1, carried); });
  return builder.emitFor(first, end, threads, carried,
                         [&](Value start, ValueRange before) {
                           return emitInner(start, 1, before);
                         });
}

void cuda::emitOwnSteps(const Thread &thread, const ElementGenerator &outer,
                        ArrayRef<unsigned> loops,
                        function_ref<void(ElementGenerator &)> body) {
  emitOwnSteps(thread, outer, loops, {},
               [&](ElementGenerator &step, ValueRange) {
                 body(step);
                 return Carried();
               });
}

/// This thread's step in the round that begins at `begin`.
static CommonStep enterRound(IndexBuilder &builder, const CommonStep &outer,
                             unsigned loop, const Rounds &rounds, Value begin,
                             bool isFull) {
  Value start = builder.add(begin, rounds.lead);
  if (isFull)
    return {outer.generator.enter(loop, start, rounds.width), outer.isOwn};
  Value isInside = builder.isBelow(start, rounds.range.end);
  start = arith::SelectOp::create(builder, isInside, start, begin);
  return {outer.generator.enter(loop, start, rounds.width),
          both(builder, outer.isOwn, isInside)};
}

void cuda::emitCommonSteps(const Thread &thread, const CommonStep &outer,
                           ArrayRef<unsigned> loops,
                           function_ref<void(CommonStep &)> body) {
  if (loops.empty()) {
    CommonStep innermost = outer;
    return body(innermost);
  }
  Rounds rounds(thread, loops.front());
  auto emitRound = [&](Value begin, ValueRange) {
    emitCommonSteps(thread,
                    enterRound(thread.builder, outer, loops.front(), rounds,
                               begin, rounds.areFull),
                    loops.drop_front(), body);
    return Carried();
  };
  if (rounds.count == 1)
    emitRound(rounds.range.begin, {});
  else
    thread.builder.emitFor(rounds.range.begin, rounds.range.end, rounds.stride,
                           {}, emitRound);
}

std::vector<CommonStep> cuda::unrollCommonSteps(const Thread &thread,
                                                const CommonStep &outer,
                                                ArrayRef<unsigned> loops) {
  std::vector<CommonStep> steps{outer};
  for (unsigned loop : loops) {
    Rounds rounds(thread, loop);
    int64_t extent = *rounds.range.bound;
    std::vector<CommonStep> inner;
    for (const CommonStep &step : steps)
      for (int64_t begin = 0; begin < extent; begin += rounds.stride)
        inner.push_back(enterRound(thread.builder, step, loop, rounds,
                                   thread.builder.constant(begin),
                                   begin + rounds.stride <= extent));
    steps = std::move(inner);
  }
  return steps;
}
