#include "tileweld/Analysis/RowPasses.h"

using namespace mlir;
using namespace tileweld;

namespace {

/// Finds the values that one pass computes and a later one asks for again.
class ReuseFinder {
public:
  ReuseFinder(const LoopNest &nest, MutableArrayRef<RowPass> passes)
      : nest(nest), passes(passes) {
    for (const NestOp &op : nest.getOps())
      if (isCheapToRepeat(op))
        cheap.insert(op.getResult());
  }

  void demand(Value root, unsigned pass) {
    SmallVector<Value> pending{root};
    while (!pending.empty()) {
      const NestOp *op = nest.getProducer(pending.pop_back_val());
      if (!op || cheap.contains(op->getResult()))
        continue;
      auto [first, isNew] = firstPass.try_emplace(op, pass);
      if (isNew) {
        for (const Indexed &operand : op->operands)
          pending.push_back(operand.value);
      } else if (first->second < pass &&
                 !llvm::is_contained(passes[first->second].reused, op)) {
        passes[first->second].reused.push_back(op);
      }
    }
  }

private:
  /// Small values are hoisted, and converting an input again costs no more
  /// than reloading the converted value.
  bool isCheapToRepeat(const NestOp &op) const {
    if (!nest.spansAllLoops(op.loops) || isa<BroadcastOp, ReduceOp>(op.op))
      return true;
    return isa<CastOp>(op.op) && !nest.getProducer(op.operands[0].value);
  }

  const LoopNest &nest;
  MutableArrayRef<RowPass> passes;
  DenseSet<Value> cheap;
  DenseMap<const NestOp *, unsigned> firstPass;
};

} // namespace

SmallVector<RowPass> tileweld::planRowPasses(const LoopNest &nest,
                                             ArrayRef<unsigned> storeLast) {
  SmallVector<RowPass> passes;
  auto getPass = [&](unsigned index) -> RowPass & {
    passes.resize(std::max<size_t>(passes.size(), index + 1));
    return passes[index];
  };
  for (const NestOp *reduction : nest.getReductions())
    getPass(reduction->depth - 1).reductions.push_back(reduction);
  if (passes.empty())
    return passes;

  SmallVector<unsigned> delayed;
  LoopMask reduced = getMask(nest.getReducedLoops());
  for (auto [index, output] : llvm::enumerate(nest.getOutputs())) {
    if (!(getMask(output.loops) & reduced))
      continue;
    RowPass &earliest = getPass(nest.getDepth(output.value));
    (llvm::is_contained(storeLast, index) ? delayed : earliest.outputs)
        .push_back(index);
  }
  passes.back().outputs.append(delayed);

  ReuseFinder finder(nest, passes);
  for (auto [index, pass] : llvm::enumerate(passes)) {
    for (const NestOp *reduction : pass.reductions)
      finder.demand(reduction->operands[0].value, index);
    for (unsigned output : pass.outputs)
      finder.demand(nest.getOutputs()[output].value, index);
  }
  return passes;
}

int64_t tileweld::getReusedBytesPerElement(const LoopNest &nest) {
  int64_t bytes = 0;
  for (const RowPass &pass : planRowPasses(nest))
    for (const NestOp *op : pass.reused)
      bytes += getElementBytes(op->getResult().getType());
  return bytes;
}
