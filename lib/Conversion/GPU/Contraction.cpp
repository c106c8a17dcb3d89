// Contractions. While a block multiplies one stage of its factors, the next
// ones are on their way into shared memory. The sums then pass through it too,
// so that the epilogue exists once and accesses memory in whole vectors.

#include "../Elements/Accumulator.h"
#include "../Elements/Partials.h"
#include "../Elements/Shuffles.h"
#include "Emitters.h"
#include "Instructions.h"
#include "Multiplier.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cuda;

namespace {

/// Adds up the tile's terms.
class Pipeline {
public:
  Pipeline(const Thread &thread, const BlockContraction &plan)
      : thread(thread), builder(thread.builder), plan(plan),
        depth(plan.sizes.getDepth()), stages(plan.sizes.getStages()),
        rows(thread, plan, plan.rows), columns(thread, plan, plan.columns),
        multiplier(Multiplier::create(thread, plan, rows, columns)),
        accumulator(builder, plan.sum->op),
        numTerms(countPoints(thread, plan.terms)) {}

  /// Ends when no thread needs the stages any more.
  void emit(Multiplier::RunVisitor visit) const {
    // The copies need a first term to fall back on.
    Carried sums =
        builder.emitIf(builder.isBelow(builder.constant(0), numTerms),
                       getZeros(plan.sumType), [&] { return addAllTerms(); });
    waitForCopies(/*pending=*/0);
    multiplier->forEachRun(sums, visit);
  }

private:
  Carried getZeros(Type type) const {
    int64_t lanes = multiplier->getLanes();
    return Carried(plan.getSumsPerThread() / lanes,
                   accumulator.splatIdentity(type, lanes));
  }

  bool isAsync() const { return plan.rows.source || plan.columns.source; }

  /// Runs `meanwhile` between the loads and the stores of what passes through
  /// registers.
  void copy(Value firstTerm, Value stage,
            function_ref<void()> meanwhile = nullptr) const {
    Carried rowRuns = rows.startCopy(firstTerm, stage);
    Carried columnRuns = columns.startCopy(firstTerm, stage);
    if (isAsync())
      emitCommitCopies(builder);
    if (meanwhile)
      meanwhile();
    rows.finishCopy(rowRuns, stage);
    columns.finishCopy(columnRuns, stage);
  }

  /// A thread can wait only for its own copies; the barrier covers the others'.
  void waitForCopies(int64_t pending) const {
    if (isAsync())
      emitWaitForCopies(builder, pending);
    thread.emitBarrier();
  }

  /// The state is the sums, and then the stage that was multiplied last.
  Carried addStage(Value firstTerm, Carried state) const {
    Value last = state.pop_back_val();
    Value stage = builder.constant(0);
    if (stages == 1) {
      thread.emitBarrier();
      copy(firstTerm, stage);
      waitForCopies(/*pending=*/0);
      state = multiplier->multiply(stage, state);
    } else {
      Value next = builder.add(last, 1);
      stage = arith::SelectOp::create(
          builder, builder.isBelow(next, builder.constant(stages)), next,
          stage);
      // The same barrier says that all threads are done with the last stage.
      // Past the last term the copies write zeros, which spares a branch.
      waitForCopies(/*pending=*/stages - 2);
      copy(builder.add(firstTerm, (stages - 1) * depth), last,
           [&] { state = multiplier->multiply(stage, state); });
    }
    state.push_back(stage);
    return state;
  }

  /// Returns the state, whose sums hold just these terms.
  Carried addRun(Value begin, Value end, Value lastStage) const {
    Carried state = getZeros(plan.sumType);
    state.push_back(lastStage);
    return builder.emitFor(begin, end, depth, state,
                           [&](Value firstTerm, ValueRange before) {
                             return addStage(firstTerm, before);
                           });
  }

  Carried addAllTerms() const {
    for (int64_t stage : llvm::seq(stages - 1))
      copy(builder.constant(stage * depth), builder.constant(stage));
    Value zero = builder.constant(0);
    Value lastStage = builder.constant(stages - 1);
    if (!plan.totalType)
      return Carried(llvm::drop_end(addRun(zero, numTerms, lastStage)));

    Carried totals = getZeros(plan.totalType);
    totals.push_back(lastStage);
    totals = builder.emitFor(
        zero, numTerms, kMaxRunTerms, totals,
        [&](Value begin, ValueRange before) {
          Value end = builder.min(builder.add(begin, kMaxRunTerms), numTerms);
          Carried after = addRun(begin, end, before.back());
          for (auto [total, sum] : llvm::zip_first(before.drop_back(), after))
            sum = accumulator.combine(total, sum);
          return after;
        });
    return llvm::map_to_vector(llvm::drop_end(totals), [&](Value total) {
      return accumulator.narrow(total);
    });
  }

  const Thread &thread;
  IndexBuilder &builder;
  const BlockContraction &plan;
  int64_t depth;
  int64_t stages;
  FactorStages rows;
  FactorStages columns;
  std::unique_ptr<Multiplier> multiplier;
  Accumulator accumulator;
  Value numTerms;
};

} // namespace

/// The threads take the steps of the tile's results in turn, row by row.
static void emitResultSteps(
    const Thread &thread, const BlockContraction &plan,
    function_ref<void(ElementGenerator &, Value row, Value column)> body) {
  IndexBuilder &builder = thread.builder;
  const Tiling &tiling = thread.context.tiling;
  unsigned runLoop = plan.columns.loops.back();
  int64_t width = tiling.getWidth(runLoop);
  int64_t columns = getTileExtent(tiling, plan.columns.loops).getFactor();
  int64_t results =
      getTileExtent(tiling, plan.rows.loops).getFactor() * columns;
  int64_t stride = thread.blockSize * width;
  ElementGenerator matrix =
      TilePoint(thread, plan.batch, builder.constant(0), /*mayOvershoot=*/false)
          .enter(ElementGenerator(thread.context), runLoop, width);
  Value lead = builder.mul(thread.number, width);
  builder.emitFor(
      builder.constant(0), builder.constant(results), stride, {},
      [&](Value begin, ValueRange) {
        Value position = builder.add(begin, lead);
        Value row = builder.createOrFold<arith::DivUIOp>(
            position, builder.constant(columns));
        // If the column is the same in each round, so is a bias.
        Value column = builder.createOrFold<arith::RemUIOp>(
            stride % columns == 0 ? lead : position, builder.constant(columns));
        TilePoint down(thread, plan.rows.loops, row, results % stride != 0);
        TilePoint across(thread, plan.columns.loops, column, false);
        emitWhere(builder, both(builder, down.isInside, across.isInside), [&] {
          ElementGenerator step =
              across.enter(down.enter(matrix, runLoop, width), runLoop, width);
          body(step, row, column);
        });
        return Carried();
      });
}

static void emitEpilogue(ElementGenerator &step, const NestOp &sum,
                         Value sums) {
  step.bind(sum, sums);
  step.store(llvm::to_vector(
      llvm::seq<unsigned>(step.getContext().nest.getOutputs().size())));
}

static Value addParts(const ElementGenerator &step, const NestOp &sum) {
  TileContext &context = step.getContext();
  IndexBuilder &builder = context.builder;
  Accumulator accumulator(builder, sum.op);
  Type wide = accumulator.getWideType();
  Carried total = builder.emitFor(
      builder.constant(0),
      builder.extent(
          context.tiling.getNumTiles(context.nest.getReducedLoops())),
      1, accumulator.splatIdentity(wide, step.getLanes(sum.loops)),
      [&](Value part, ValueRange before) {
        return Carried{accumulator.combine(
            before.front(), loadBox(builder, context.tile.getPartials().front(),
                                    getPartialBox(step, sum, part), wide))};
      });
  return accumulator.narrow(total.front());
}

void cuda::emitContraction(const Thread &thread) {
  TileContext &context = thread.context;
  IndexBuilder &builder = thread.builder;
  BlockContraction plan(context.tiling);
  const NestOp &sum = *plan.sum;
  if (context.tile.getPart() == TilePart::Combine)
    return emitResultSteps(thread, plan,
                           [&](ElementGenerator &step, Value, Value) {
                             emitEpilogue(step, sum, addParts(step, sum));
                           });

  Value shared = thread.viewShared(0, plan.getSharedBytes(), plan.sumType);
  auto getBox = [&](Value row, Value column, int64_t width) {
    return Box{{plan.rows.size, row, 1}, {plan.getSumStride(), column, width}};
  };
  Pipeline(thread, plan).emit([&](Value run, Value row, Value column) {
    storeBox(builder, run, shared, getBox(row, column, countLanes(run)));
  });
  thread.emitBarrier();
  emitResultSteps(
      thread, plan, [&](ElementGenerator &step, Value row, Value column) {
        Value sums = loadBox(builder, shared,
                             getBox(row, column, step.getLanes(sum.loops)),
                             plan.sumType);
        if (context.tile.getPart() == TilePart::Whole)
          return emitEpilogue(step, sum, sums);
        storeBox(
            builder, Accumulator(builder, sum.op).widen(sums),
            context.tile.getPartials().front(),
            getPartialBox(step, sum, getPartNumber(context, thread.ranges)));
      });
}
