// Maps and transposes. A staged tensor is copied between global and shared
// memory in its own order, so that every tensor is accessed contiguously.

#include "Emitters.h"
#include "ThreadLoops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace tileweld;
using namespace tileweld::cuda;

namespace {

class StagingArea {
public:
  StagingArea(const Thread &thread, const StagedAccess &plan)
      : thread(thread), context(thread.context), builder(thread.builder),
        plan(plan),
        access((plan.isOutput ? context.nest.getOutputs()
                              : context.nest.getLoads())[plan.index]),
        shared(thread.viewShared(plan.beginBytes, plan.endBytes,
                                 getElementTypeOrSelf(access.value))) {}

  /// Fetches an input's tile, or writes an output's back. All threads of the
  /// block take part, whatever their places in the loops.
  void copyTile() const {
    int64_t elements = llvm::product_of(plan.sizes);
    int64_t stride = thread.blockSize * plan.width;
    Value lead = builder.mul(thread.number, plan.width);
    builder.emitFor(builder.constant(0), builder.constant(elements), stride, {},
                    [&](Value begin, ValueRange) {
                      copyRun(builder.add(begin, lead), elements % stride != 0);
                      return Carried();
                    });
  }

  void loadStep(ElementGenerator &step) const {
    step.bindLoad(plan.index, loadBox(builder, shared, getSharedBox(step),
                                      getElementTypeOrSelf(access.value)));
  }

  void storeStep(ElementGenerator &step) const {
    storeBox(builder, step.get(access), shared, getSharedBox(step));
  }

private:
  Box getSharedBox(const ElementGenerator &step) const {
    Box box = step.getBox(access.loops);
    for (auto [side, loop, size] :
         llvm::zip_equal(box, access.loops, plan.paddedSizes))
      side = {size,
              builder.createOrFold<arith::SubIOp>(side.start,
                                                  thread.ranges[loop].begin),
              side.width};
    return box;
  }

  /// Copies the run at `position` in the row-major order of a full tile.
  void copyRun(Value position, bool mayOvershoot) const {
    int64_t elements = llvm::product_of(plan.sizes);
    Value isInside;
    if (mayOvershoot)
      isInside = builder.isBelow(position, builder.constant(elements));
    Box inGlobal;
    Box inShared;
    int64_t divisor = elements;
    for (auto [loop, size, padded] :
         llvm::zip_equal(access.loops, plan.sizes, plan.paddedSizes)) {
      divisor /= size;
      Value local = getDigit(builder, position, elements, divisor, size);
      Value index = builder.add(thread.ranges[loop].begin, local);
      const Extent &extent = context.nest.getLoops()[loop].extent;
      if (!extent.divideExactly(size))
        isInside = both(builder, isInside,
                        builder.isBelow(index, builder.extent(extent)));
      inGlobal.push_back({extent, index, 1});
      inShared.push_back({padded, local, 1});
    }
    inGlobal.back().width = inShared.back().width = plan.width;
    emitWhere(builder, isInside, [&] {
      Type storage = getElementTypeOrSelf(shared);
      if (plan.isOutput)
        storeBox(builder, loadBox(builder, shared, inShared, storage),
                 context.tile.getOutputs()[plan.index], inGlobal);
      else
        storeBox(builder,
                 loadBox(builder, context.getBuffer(access.value), inGlobal,
                         storage),
                 shared, inShared);
    });
  }

  const Thread &thread;
  TileContext &context;
  IndexBuilder &builder;
  StagedAccess plan;
  const Indexed &access;
  Value shared;
};

} // namespace

void cuda::emitMap(const Thread &thread) {
  const LoopNest &nest = thread.context.nest;
  std::vector<StagingArea> inputs;
  std::vector<StagingArea> outputs;
  auto directOutputs =
      llvm::to_vector(llvm::seq<unsigned>(nest.getOutputs().size()));
  for (const StagedAccess &plan : thread.block.getStagedAccesses()) {
    (plan.isOutput ? outputs : inputs).emplace_back(thread, plan);
    if (plan.isOutput)
      llvm::erase(directOutputs, plan.index);
  }

  for (const StagingArea &input : inputs)
    input.copyTile();
  if (!inputs.empty())
    thread.emitBarrier();
  thread.emitIfWorking([&] {
    emitOwnSteps(thread, ElementGenerator(thread.context),
                 nest.getParallelLoops(), [&](ElementGenerator &step) {
                   for (const StagingArea &input : inputs)
                     input.loadStep(step);
                   for (const StagingArea &output : outputs)
                     output.storeStep(step);
                   step.store(directOutputs);
                 });
  });
  if (!outputs.empty())
    thread.emitBarrier();
  for (const StagingArea &output : outputs)
    output.copyTile();
}
