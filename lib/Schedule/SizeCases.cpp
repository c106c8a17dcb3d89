#include "tileweld/Schedule/SizeCases.h"

#include "Plan/Misfit.h"

#include "tileweld/Analysis/Attention.h"
#include "tileweld/Analysis/Contraction.h"
#include "tileweld/Dialect/TW/Kernel.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tileweld;

OwningOpRef<FusionOp> tileweld::substituteSymbols(FusionOp fusion,
                                                  ArrayRef<int64_t> values) {
  MLIRContext *context = fusion.getContext();
  DenseMap<AffineExpr, AffineExpr> constants;
  for (auto [position, value] : llvm::enumerate(values))
    if (value > 0)
      constants[getAffineSymbolExpr(position, context)] =
          getAffineConstantExpr(value, context);
  auto retype = [&](Value value) {
    Shape shape = getShape(value);
    for (Extent &extent : shape)
      extent = Extent::fromExpr(extent.toExpr(context).replace(constants));
    value.setType(getTensorType(shape, getElementTypeOrSelf(value)));
  };

  OpBuilder builder(context);
  auto copy = FusionOp::create(builder, fusion.getLoc(),
                               fusion.getResultTypes(), ValueRange(), nullptr);
  IRMapping mapping;
  fusion.getRegion().cloneInto(&copy.getRegion(), mapping);
  llvm::for_each(copy.getBody()->getArguments(), retype);
  copy.walk([&](Operation *op) {
    llvm::for_each(op->getResults(), retype);
    if (auto attribute = op->getAttrOfType<AffineMapAttr>("map")) {
      AffineMap map = attribute.getValue();
      op->setAttr("map",
                  AffineMapAttr::get(map.replace(constants, map.getNumDims(),
                                                 map.getNumSymbols())));
    }
  });
  return copy;
}

static llvm::Expected<SizeCase> analyzeWith(FusionOp fusion,
                                            ArrayRef<int64_t> values) {
  OwningOpRef<FusionOp> copy = substituteSymbols(fusion, values);
  // Such sizes fail the entry's checks, or leave a tensor empty.
  WalkResult found = copy->walk([](Operation *op) {
    auto isEmpty = [](Type type) {
      return llvm::any_of(getShape(type), [](const Extent &extent) {
        return extent.getFactor() <= 0;
      });
    };
    auto map = op->getAttrOfType<AffineMapAttr>("map");
    return llvm::any_of(op->getOperandTypes(), isEmpty) ||
                   !llvm::all_of(op->getOperandTypes(), hasValidShape) ||
                   (map && !llvm::all_of(map.getValue().getResults(),
                                         hasValidDivisors))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  if (found.wasInterrupted())
    return misfit("a tensor has no elements at these sizes");
  Block *body = copy->getBody();
  llvm::Expected<LoopNest> nest = LoopNest::analyze(
      llvm::to_vector(llvm::make_pointer_range(body->without_terminator())),
      body->getTerminator()->getOperands());
  if (!nest)
    return nest.takeError();
  return SizeCase{std::move(copy), std::move(*nest)};
}

llvm::Expected<SizeCase> SizeCase::create(FusionOp fusion,
                                          ArrayRef<int64_t> upTo) {
  return analyzeWith(fusion,
                     llvm::map_to_vector(upTo, [](int64_t bound) -> int64_t {
                       return bound == 1;
                     }));
}

SmallVector<ScheduleAttr> tileweld::listBounded(ScheduleAttr schedule) {
  if (schedule.getUpTo())
    return {schedule};
  return schedule.listCases();
}

llvm::Error tileweld::verifyWithCases(FusionOp fusion, ScheduleAttr schedule,
                                      const TargetDescription *target) {
  auto verify = [&](FusionOp body, ScheduleAttr each) -> llvm::Error {
    FailureOr<LoopNest> nest = LoopNest::analyze(body);
    if (failed(nest))
      return misfit("the fusion is no single loop nest");
    return target ? (*ScheduleSpace::create(body, *target))->verify(each)
                  : verifySchedule(*nest, each);
  };
  if (!schedule.getUpTo())
    if (llvm::Error error = verify(fusion, schedule))
      return error;
  for (ScheduleAttr each : listBounded(schedule)) {
    unsigned numSymbols =
        getNumSymbols(fusion->getParentOfType<func::FuncOp>());
    if (each.getUpTo().size() != numSymbols)
      return misfit(
          "`up_to` has {0} bounds, but the kernel has {1} symbolic extents",
          each.getUpTo().size(), numSymbols);
    llvm::Expected<SizeCase> sized = SizeCase::create(fusion, each.getUpTo());
    if (!sized)
      return sized.takeError();
    if (llvm::Error error = verify(*sized->fusion, each))
      return error;
  }
  return llvm::Error::success();
}

SmallVector<AffineExpr> tileweld::getCaseConditions(ScheduleAttr schedule) {
  MLIRContext *context = schedule.getContext();
  // No extent is as large as the divisor, so the quotient is -1 or 0.
  auto exceeds = [](AffineExpr size, int64_t bound) {
    return (size - bound - 1).floorDiv(kMaxTensorBytes * 2) + 1;
  };
  SmallVector<AffineExpr> conditions;
  AffineExpr isOpen = getAffineConstantExpr(1, context);
  for (ScheduleAttr each : schedule.listCases()) {
    AffineExpr covers = getAffineConstantExpr(1, context);
    for (auto [position, bound] : llvm::enumerate(each.getUpTo().asArrayRef()))
      if (AffineExpr size = getAffineSymbolExpr(position, context); bound > 0)
        covers = covers * (exceeds(size, 0) - exceeds(size, bound));
    conditions.push_back(isOpen * covers);
    isOpen = isOpen * (1 - covers);
  }
  conditions.push_back(isOpen);
  return conditions;
}

static SmallVector<int64_t> keepSymbols(const Extent &extent,
                                        ArrayRef<int64_t> dims,
                                        MLIRContext *context) {
  AffineExpr expr = extent.toExpr(context);
  return llvm::map_to_vector(llvm::enumerate(dims), [&](auto dim) -> int64_t {
    return expr.isFunctionOfSymbol(dim.index()) ? dim.value() : 0;
  });
}

SmallVector<int64_t> tileweld::keepLoopSymbols(const LoopNest &nest,
                                               ArrayRef<int64_t> dims) {
  return keepSymbols(nest.getIterations(nest.getParallelLoops()) *
                         nest.getIterations(nest.getReducedLoops()),
                     dims, nest.getContext());
}

namespace {

/// The plans choose best for static extents. So this space is that of the
/// fusion at the largest sizes that the case covers, and its schedules are
/// carried over to the symbolic loops.
class CaseSpace final : public ScheduleSpace {
public:
  CaseSpace(SizeCase sized, SizeCase largest, const TargetDescription &target,
            ArrayRef<int64_t> upTo)
      : sized(std::move(sized)), largest(std::move(largest)), upTo(upTo),
        own(*ScheduleSpace::create(*this->sized.fusion, target)),
        planned(*ScheduleSpace::create(*this->largest.fusion, target)) {
    if (!hasSameLoops() || !getSchedule(getDefaultPoint()))
      planned = own;
  }

  ArrayRef<Knob> getKnobs() const override { return planned->getKnobs(); }
  SchedulePoint getDefaultPoint() const override {
    return planned->getDefaultPoint();
  }
  ScheduleAttr getSchedule(const SchedulePoint &point) const override {
    ScheduleAttr schedule = planned->getSchedule(point);
    if (!schedule)
      return nullptr;
    // Buffers of a task need a bound, which a whole symbolic loop lacks.
    ScheduleAttr bounded = planned == own ? schedule : boundTiles(schedule);
    for (ScheduleAttr candidate : {schedule, bounded})
      if (!llvm::errorToBool(verify(candidate)))
        return candidate.asCase(upTo);
    return nullptr;
  }
  llvm::Error verify(ScheduleAttr schedule) const override {
    llvm::Error error = own->verify(schedule);
    return error ? std::move(error) : planned->verify(schedule);
  }
  double estimateSeconds(ScheduleAttr schedule) const override {
    return planned->estimateSeconds(schedule);
  }
  double getAssumedIterations() const override {
    return planned->getAssumedIterations();
  }
  std::vector<float> getFeatures(ScheduleAttr schedule) const override {
    return planned->getFeatures(schedule);
  }
  StringRef getShapeName() const override { return planned->getShapeName(); }
  std::string describeLoops() const override {
    return planned->describeLoops();
  }
  int64_t getBytesMoved() const override { return planned->getBytesMoved(); }

private:
  bool hasSameLoops() const {
    return sized.nest.getShape() == largest.nest.getShape() &&
           llvm::equal(sized.nest.getLoops(), largest.nest.getLoops(),
                       [&](const Loop &symbolic, const Loop &fixed) {
                         return symbolic.reduced == fixed.reduced &&
                                Extent(symbolic.extent.evaluate(upTo)) ==
                                    fixed.extent;
                       });
  }

  ScheduleAttr boundTiles(ScheduleAttr schedule) const {
    auto tile = llvm::to_vector(schedule.getTile().asArrayRef());
    for (unsigned loop : sized.nest.getParallelLoops())
      if (const Extent &extent = sized.nest.getLoops()[loop].extent;
          tile[loop] == 0 && !extent.isStatic())
        tile[loop] = static_cast<int64_t>(
            llvm::alignTo(extent.evaluate(upTo), schedule.getVector()[loop]));
    return schedule.withTile(tile);
  }

  SizeCase sized;
  SizeCase largest;
  SmallVector<int64_t> upTo;
  std::shared_ptr<ScheduleSpace> own;
  std::shared_ptr<ScheduleSpace> planned;
};

} // namespace

std::unique_ptr<ScheduleSpace>
tileweld::createCaseSpace(FusionOp fusion, const TargetDescription &target,
                          ArrayRef<int64_t> dims) {
  FailureOr<LoopNest> nest = LoopNest::analyze(fusion);
  if (failed(nest))
    return nullptr;
  SmallVector<int64_t> upTo = keepLoopSymbols(*nest, dims);
  if (llvm::all_of(upTo, [](int64_t bound) { return bound == 0; }))
    return nullptr;
  auto sized = llvm::expectedToOptional(SizeCase::create(fusion, upTo));
  auto largest = llvm::expectedToOptional(analyzeWith(fusion, upTo));
  if (!sized || !largest)
    return nullptr;
  auto space = std::make_unique<CaseSpace>(std::move(*sized),
                                           std::move(*largest), target, upTo);
  // With a symbol replaced by 1, attention may be such as a GPU cannot run.
  return space->getSchedule(space->getDefaultPoint()) ? std::move(space)
                                                      : nullptr;
}

/// The loops of the rows of a product, or of the queries of attention.
static LoopList findRows(const LoopNest &nest) {
  if (std::optional<Attention> attention = Attention::match(nest))
    return attention->rows;
  std::optional<Contraction> contraction = Contraction::match(nest);
  return contraction ? contraction->rows.loops : LoopList();
}

SmallVector<SmallVector<int64_t>> tileweld::getSizeLadder(unsigned numSymbols) {
  if (numSymbols == 1)
    return {{1}, {16}, {128}, {1024}};
  SmallVector<SmallVector<int64_t>> ladder;
  for (auto [batch, length] : {std::pair(1, 16), {1, 128}, {4, 256}})
    ladder.emplace_back(numSymbols, length).front() = batch;
  return ladder;
}

static bool covers(ArrayRef<int64_t> upTo, ArrayRef<int64_t> sizes) {
  return llvm::equal(upTo, sizes, [](int64_t bound, int64_t size) {
    return bound == 0 || (size > 0 && size <= bound);
  });
}

static bool hasSameOnes(ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs) {
  return llvm::equal(lhs, rhs,
                     [](int64_t a, int64_t b) { return (a == 1) == (b == 1); });
}

ScheduleAttr tileweld::keepDefault(FusionOp fusion,
                                   const TargetDescription &target,
                                   ArrayRef<int64_t> dims) {
  ScheduleAttr whole = joinSchedules(fusion, target, {});
  std::unique_ptr<ScheduleSpace> space = createCaseSpace(fusion, target, dims);
  if (!space)
    return whole;
  ScheduleAttr planned = space->getSchedule(space->getDefaultPoint());
  ArrayRef<int64_t> upTo = planned.getUpTo();
  auto cases = whole.listCases();
  const auto *chosen = llvm::find_if(
      cases, [&](ScheduleAttr each) { return covers(each.getUpTo(), upTo); });
  ScheduleAttr kept = (chosen == cases.end() ? whole : *chosen).asCase(upTo);
  // Where a symbol is replaced by 1, the loops may be others.
  return llvm::errorToBool(space->verify(kept)) ? planned : kept;
}

SmallVector<ScheduleAttr>
tileweld::listOtherCases(FusionOp fusion, const TargetDescription &target,
                         ArrayRef<int64_t> dims) {
  return llvm::filter_to_vector(
      joinSchedules(fusion, target, {}).listCases(),
      [&](ScheduleAttr each) { return !covers(each.getUpTo(), dims); });
}

/// The narrowest first, and none that the next one that covers it would run in
/// the same way.
static SmallVector<ScheduleAttr> orderCases(SmallVector<ScheduleAttr> cases) {
  constexpr size_t kMaxCases = 8;
  std::ranges::stable_sort(cases, {}, [](ScheduleAttr each) {
    double size = 1;
    for (int64_t bound : each.getUpTo().asArrayRef())
      size *= static_cast<double>(bound ? bound : kMaxTensorBytes);
    return size;
  });
  SmallVector<ScheduleAttr> kept;
  for (ScheduleAttr each : cases) {
    if (llvm::any_of(kept, [&](ScheduleAttr earlier) {
          return covers(earlier.getUpTo(), each.getUpTo());
        }))
      continue;
    if (!kept.empty() && kept.back().asCase({}) == each.asCase({}) &&
        covers(each.getUpTo(), kept.back().getUpTo()) &&
        hasSameOnes(each.getUpTo(), kept.back().getUpTo()))
      kept.pop_back();
    kept.push_back(each);
  }
  kept.truncate(std::min(kept.size(), kMaxCases));
  return kept;
}

/// Null unless the analytic model expects much of a case for `dims`, since each
/// adds to the code.
static ScheduleAttr findPayingCase(FusionOp fusion, ScheduleAttr general,
                                   const TargetDescription &target,
                                   ArrayRef<int64_t> dims) {
  constexpr double kMaxRatio = 0.7;
  constexpr double kMinSavedSeconds = 5e-6;
  std::unique_ptr<ScheduleSpace> space = createCaseSpace(fusion, target, dims);
  if (!space || llvm::errorToBool(space->verify(general)))
    return nullptr;
  ScheduleAttr planned = space->getSchedule(space->getDefaultPoint());
  double before = space->estimateSeconds(general);
  return space->estimateSeconds(planned) <
                 std::min(kMaxRatio * before, before - kMinSavedSeconds)
             ? planned
             : nullptr;
}

ScheduleAttr tileweld::getDefaultSchedule(FusionOp fusion,
                                          const ScheduleSpace &space,
                                          const TargetDescription &target) {
  ScheduleAttr general = space.getSchedule(space.getDefaultPoint());
  auto kernel = fusion->getParentOfType<func::FuncOp>();
  unsigned numSymbols = kernel ? getNumSymbols(kernel) : 0;
  if (numSymbols == 0)
    return general;
  // A decoder's step has one token, and so needs other products than its prompt
  // does.
  LoopNest nest = *LoopNest::analyze(fusion);
  SmallVector<int64_t> ones =
      keepSymbols(nest.getIterations(findRows(nest)),
                  SmallVector<int64_t>(numSymbols, 1), fusion.getContext());
  SmallVector<ScheduleAttr> cases;
  if (std::unique_ptr<ScheduleSpace> single =
          createCaseSpace(fusion, target, ones))
    cases.push_back(single->getSchedule(single->getDefaultPoint()));
  // The general schedule is itself made for about the largest rung. A GPU's
  // model has not met the chip.
  SmallVector<SmallVector<int64_t>> ladder = getSizeLadder(numSymbols);
  if (!target.isGPU())
    for (ArrayRef<int64_t> dims : llvm::drop_end(ladder))
      if (ScheduleAttr paying = findPayingCase(fusion, general, target, dims))
        cases.push_back(paying);
  return general.withCases(orderCases(cases));
}

ScheduleAttr tileweld::joinSchedules(FusionOp fusion,
                                     const TargetDescription &target,
                                     ArrayRef<ScheduleAttr> tuned) {
  auto cases = llvm::filter_to_vector(tuned, [](ScheduleAttr each) {
    return static_cast<bool>(each.getUpTo());
  });
  const auto *whole =
      llvm::find_if(tuned, [](ScheduleAttr each) { return !each.getUpTo(); });
  if (whole != tuned.end() && cases.empty())
    return *whole;
  ScheduleAttr general =
      whole != tuned.end()
          ? *whole
          : getDefaultSchedule(fusion, **ScheduleSpace::create(fusion, target),
                               target);
  cases.append(general.listCases());
  return general.withCases(orderCases(cases));
}
