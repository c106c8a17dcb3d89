#include "tileweld/Driver/FusionFacts.h"

#include "Launches.h"

#include "tileweld/Dialect/TW/Loops.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace tileweld {
namespace {

/// A sum of extents that stays short, and within what a size can hold.
class Total {
public:
  /// Each extent counts `repeats` times.
  explicit Total(Extent repeats) : repeats(std::move(repeats)) {}

  void add(const Extent &once) {
    Extent extent = once * repeats;
    if (extent == Extent(0))
      return;
    int64_t factor = extent.getFactor();
    Extent unit = extent.divideExactly(factor).value_or(1);
    auto *term = llvm::find_if(
        terms, [&](const auto &other) { return other.first == unit; });
    if (term == terms.end())
      term = &terms.emplace_back(unit, 0);
    term->second = std::min(term->second + std::min(factor, kLimit), kLimit);
  }

  SizeExpr get(MLIRContext *context) const {
    AffineExpr sum = getAffineConstantExpr(0, context);
    for (const auto &[unit, factor] : terms)
      sum = sum + (unit * factor).toExpr(context);
    return toSizeExpr(sum);
  }

private:
  static constexpr int64_t kLimit = int64_t{1} << 60;
  Extent repeats;
  SmallVector<std::pair<Extent, int64_t>> terms;
};

} // namespace

/// A gather or a view may touch only a part of its input.
static Extent countElementsRead(BlockArgument input) {
  Extent elements = getNumElements(input);
  if (!input.hasOneUse())
    return elements;
  Operation *user = *input.user_begin();
  if (isa<InsertOp>(user) && user->getOperand(0) == input)
    return 0;
  if (!isa<GatherOp, ViewOp>(user) || user->getOperand(0) != input)
    return elements;
  Extent picked = getNumElements(user->getResult(0));
  bool isFewer = picked.estimate() < elements.estimate() ||
                 (isa<GatherOp>(user) && !picked.isStatic());
  return isFewer ? picked : elements;
}

/// The names that a front end gave the ops, else their lines in the file.
static std::vector<std::string> getNodes(FusionOp fusion) {
  llvm::SetVector<StringAttr> names;
  llvm::SetVector<unsigned> lines;
  for (Operation &op : fusion.getBody()->without_terminator()) {
    // Equal ones of several nodes have been merged, under one node's name.
    if (isa<BroadcastOp, ConstantOp, ReshapeOp>(op))
      continue;
    op.getLoc()->walk([&](Location location) {
      if (auto named = dyn_cast<NameLoc>(location))
        names.insert(named.getName());
      else if (auto place = dyn_cast<FileLineColLoc>(location))
        lines.insert(place.getLine());
      return WalkResult::advance();
    });
  }
  std::vector<std::string> nodes;
  for (StringAttr name : names)
    nodes.push_back(name.str());
  if (names.empty())
    for (unsigned line : lines)
      nodes.push_back("line " + std::to_string(line));
  return nodes;
}

/// A loop whose steps depend on data counts as one step.
static Extent countRuns(Operation *op) {
  auto loop = op->getParentOfType<RepeatOp>();
  if (!loop)
    return 1;
  AffineExpr count = findKnownCount(loop);
  if (!count || getContinue(loop).getCondition() ||
      Extent::fromExpr(count).getFactor() < 0)
    return countRuns(loop);
  return countRuns(loop) * Extent::fromExpr(count);
}

FusionFacts describeFusion(FusionOp fusion) {
  Total bytes(countRuns(fusion));
  for (BlockArgument input : fusion.getBody()->getArguments())
    bytes.add(countElementsRead(input) * getElementBytes(input.getType()));
  for (Value result : fusion.getBody()->getTerminator()->getOperands()) {
    auto insertion = result.getDefiningOp<InsertOp>();
    bytes.add(getNumElements(insertion ? insertion.getUpdates() : result) *
              getElementBytes(result.getType()));
  }

  Total flops(countRuns(fusion));
  for (Operation &op : *fusion.getBody()) {
    bool computes = (op.hasTrait<Pointwise>() && !isa<CastOp>(op)) ||
                    isa<ReduceOp, ScanOp, ScatterOp>(op);
    if (computes && isa<FloatType>(getElementTypeOrSelf(op.getOperand(0))))
      flops.add(getNumElements(op.getOperand(0)));
  }
  return {getNodes(fusion), bytes.get(fusion.getContext()),
          flops.get(fusion.getContext())};
}

void numberFusions(func::FuncOp kernel) {
  Builder builder(kernel.getContext());
  for (auto [index, fusion] : llvm::enumerate(listOps<FusionOp>(kernel)))
    fusion->setLoc(
        FusedLoc::get(kernel.getContext(), fusion.getLoc(),
                      builder.getI64IntegerAttr(static_cast<int64_t>(index))));
}

static void moveWork(FusionFacts &from, FusionFacts &to) {
  for (SizeExpr FusionFacts::*size : {&FusionFacts::bytes, &FusionFacts::flops})
    to.*size = {SizeExpr::Kind::Add,
                0,
                {std::move(to.*size), std::exchange(from.*size, {})}};
}

std::vector<unsigned> assignTasks(func::FuncOp kernel,
                                  MutableArrayRef<FusionFacts> fusions) {
  std::vector<unsigned> owners;
  kernel.walk([&](func::CallOp call) {
    std::optional<unsigned> owner;
    call.getLoc()->walk([&](Location location) {
      auto numbered = dyn_cast<FusedLocWith<IntegerAttr>>(location);
      if (!numbered)
        return WalkResult::advance();
      unsigned number = numbered.getMetadata().getInt();
      if (owner)
        moveWork(fusions[number], fusions[*owner]);
      else
        owner = owners.emplace_back(number);
      return WalkResult::skip();
    });
  });
  return owners;
}

} // namespace tileweld
