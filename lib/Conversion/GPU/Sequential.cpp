// Scans and scatters. Each element of the result belongs to one thread, which
// combines its terms in order, so neither needs an atomic.

#include "../Elements/Accumulator.h"
#include "../Elements/IndexedReads.h"
#include "Emitters.h"
#include "ThreadLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cuda;

void cuda::emitScan(const Thread &thread) {
  const LoopNest &nest = thread.context.nest;
  const NestOp &scan = *nest.getProducer(nest.getOutputs().front().value);
  Accumulator accumulator(thread.builder, scan.op);
  LoopList parallel = nest.getParallelLoops();
  auto scanColumns = [&](ElementGenerator &columns) {
    Value init = accumulator.splatIdentity(accumulator.getWideType(),
                                           columns.getLanes(parallel));
    emitOwnSteps(thread, columns, nest.getReducedLoops(), init,
                 [&](ElementGenerator &step, ValueRange before) {
                   Value total = accumulator.combine(
                       before.front(), step.get(scan.operands.front()));
                   step.bind(scan, accumulator.narrow(total));
                   step.store(0);
                   return Carried{total};
                 });
  };
  thread.emitIfWorking([&] {
    emitOwnSteps(thread, ElementGenerator(thread.context), parallel,
                 scanColumns);
  });
}

namespace {

/// The threads along the reduced loops own the result's rows in turn. Each of
/// them reads all indices, and applies the updates of its own rows.
class ScatterEmitter {
public:
  explicit ScatterEmitter(const Thread &thread)
      : thread(thread), builder(thread.builder), nest(thread.context.nest),
        op(*nest.getProducer(nest.getOutputs().front().value)),
        accumulator(builder, op.op),
        result(thread.context.tile.getOutputs().front()),
        rows(getShape(op.getResult()).front()),
        owners(thread.block.getThreads(nest.getReducedLoops())),
        owner(thread.getPlace(nest.getReducedLoops())) {}

  void emitColumns(ElementGenerator &columns) {
    Value identity = accumulator.splatIdentity(accumulator.getElementType(),
                                               columns.getLanes(op.loops));
    builder.emitFor(owner, builder.extent(rows), owners, {},
                    [&](Value row, ValueRange) {
                      storeBox(builder, identity, result, getBox(columns, row));
                      return Carried();
                    });
    emitLoops(columns, nest.getReducedLoops(), thread.ranges,
              [&](ElementGenerator &step) { emitUpdate(step); });
  }

private:
  Box getBox(const ElementGenerator &step, Value row) {
    Box box{{rows, row, 1}};
    box.append(step.getBox(op.loops));
    return box;
  }

  void emitUpdate(ElementGenerator &step) {
    const Indexed &indices = op.operands[1];
    Value row =
        extractIndex(builder, step.get(indices), 0,
                     getElementTypeOrSelf(indices.value).isUnsignedInteger());
    Value isOwn = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::eq, owner,
        arith::RemUIOp::create(builder, row, builder.constant(owners)));
    Value isInside = builder.isBelow(row, builder.extent(rows));
    emitWhere(builder, both(builder, isOwn, isInside), [&] {
      Box box = getBox(step, row);
      Value before =
          loadBox(builder, result, box, accumulator.getElementType());
      storeBox(builder, accumulator.combine(before, step.get(op.operands[0])),
               result, box);
    });
  }

  const Thread &thread;
  IndexBuilder &builder;
  const LoopNest &nest;
  const NestOp &op;
  Accumulator accumulator;
  Value result;
  Extent rows;
  int64_t owners;
  Value owner;
};

} // namespace

void cuda::emitScatter(const Thread &thread) {
  thread.emitIfWorking([&] {
    ScatterEmitter emitter(thread);
    emitOwnSteps(
        thread, ElementGenerator(thread.context),
        thread.context.nest.getParallelLoops(),
        [&](ElementGenerator &columns) { emitter.emitColumns(columns); });
  });
}
