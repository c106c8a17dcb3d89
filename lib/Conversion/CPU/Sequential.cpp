// Scans and scatters: parallel across columns, in order along the rest.

#include "../Elements/Accumulator.h"
#include "../Elements/IndexedReads.h"
#include "../Elements/Loops.h"
#include "Emitters.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cpu;

void cpu::emitScan(TileContext &context) {
  const LoopNest &nest = context.nest;
  const NestOp &scan = *nest.getProducer(nest.getOutputs().front().value);
  Accumulator accumulator(context.builder, scan.op);
  LoopList parallel = nest.getParallelLoops();
  Ranges ranges = getTileRanges(context);
  emitLoops(ElementGenerator(context), parallel, ranges,
            [&](ElementGenerator &columns) {
              Value init = accumulator.splatIdentity(
                  accumulator.getWideType(), columns.getLanes(parallel));
              emitLoops(columns, nest.getReducedLoops(), ranges, init,
                        [&](ElementGenerator &step, ValueRange before) {
                          Value total = accumulator.combine(
                              before.front(), step.get(scan.operands.front()));
                          step.bind(scan, accumulator.narrow(total));
                          step.store(0);
                          return Carried{total};
                        });
            });
}

void cpu::emitScatter(TileContext &context) {
  const LoopNest &nest = context.nest;
  IndexBuilder &builder = context.builder;
  const NestOp &op = *nest.getProducer(nest.getOutputs().front().value);
  auto scatter = cast<ScatterOp>(op.op);
  Accumulator accumulator(builder, scatter);
  Type element = accumulator.getElementType();
  Value result = context.tile.getOutputs().front();
  Extent rows = getShape(scatter.getResult()).front();
  Ranges ranges = getTileRanges(context);
  auto getBox = [&](const ElementGenerator &step, Value row) {
    Box box{{rows, row, 1}};
    box.append(step.getBox(op.loops));
    return box;
  };

  ElementGenerator root(context);
  builder.emitFor(
      builder.constant(0), builder.extent(rows), 1, {},
      [&](Value row, ValueRange) {
        emitLoops(root, op.loops, ranges, [&](ElementGenerator &step) {
          storeBox(builder,
                   accumulator.splatIdentity(element, step.getLanes(op.loops)),
                   result, getBox(step, row));
        });
        return Carried();
      });

  bool isUnsigned =
      getElementTypeOrSelf(scatter.getIndices()).isUnsignedInteger();
  emitLoops(
      root, nest.getReducedLoops(), ranges, [&](ElementGenerator &update) {
        Value row =
            extractIndex(builder, update.get(op.operands[1]), 0, isUnsigned);
        builder.emitIf(builder.isBelow(row, builder.extent(rows)), {}, [&] {
          emitLoops(update, op.loops, ranges, [&](ElementGenerator &step) {
            Box box = getBox(step, row);
            Value before = loadBox(builder, result, box, element);
            storeBox(builder,
                     accumulator.combine(before, step.get(op.operands[0])),
                     result, box);
          });
          return Carried();
        });
      });
}
