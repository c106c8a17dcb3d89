#include "tileweld/Tuning/AkgHints.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <map>

namespace tileweld {

llvm::Expected<TilingHint> parseAkgDim(llvm::StringRef dim) {
  llvm::SmallVector<llvm::StringRef> tokens;
  llvm::SplitString(dim, tokens);
  bool isLong = llvm::any_of(tokens, [](llvm::StringRef token) {
    return llvm::is_contained({"b0", "b1", "b2", "t0", "t1", "t2", "-"}, token);
  });
  size_t width = isLong ? 6 : 4;
  auto refuse = [&] {
    return llvm::createStringError(
        "'" + dim +
        "' is not groups of band, axis, outer tile size and inner tile size");
  };
  if (tokens.empty() || tokens.size() % width != 0)
    return refuse();

  std::map<unsigned, std::map<unsigned, AxisHint>> bands;
  for (llvm::ArrayRef group(tokens); !group.empty();
       group = group.drop_front(width)) {
    unsigned band = 0;
    unsigned axis = 0;
    AxisHint sizes{};
    if (!llvm::to_integer(group[0], band, 10) ||
        !llvm::to_integer(group[1], axis, 10) ||
        !llvm::to_integer(group[2], sizes.outer, 10) ||
        !llvm::to_integer(group[3], sizes.inner, 10) || sizes.outer < 1 ||
        sizes.inner < 1)
      return refuse();
    bands[band][axis] = sizes;
  }
  TilingHint hint;
  for (const auto &[band, axes] : bands)
    llvm::append_range(hint.emplace_back(), llvm::make_second_range(axes));
  return hint;
}

/// The outer sizes decide; the inner ones, mostly 1, count only where given.
static double getMisfit(ScheduleAttr schedule, llvm::ArrayRef<int64_t> extents,
                        llvm::ArrayRef<AxisHint> axes) {
  auto between = [](double a, double b) { return std::abs(std::log(a / b)); };
  llvm::ArrayRef<int64_t> tile = schedule.getTile().asArrayRef();
  llvm::ArrayRef<int64_t> vector = schedule.getVector().asArrayRef();

  double misfit = 0;
  for (size_t loop = tile.size(); loop-- > 0 && !axes.empty();) {
    // The outermost loop stands for all the axes that are left.
    double outer = 1;
    for (const AxisHint &axis : loop == 0 ? axes : axes.take_back())
      outer *= static_cast<double>(axis.outer);
    misfit += between(
        static_cast<double>(tile[loop] ? tile[loop] : extents[loop]), outer);
    if (axes.back().inner > 1)
      misfit += between(static_cast<double>(vector[loop]),
                        static_cast<double>(axes.back().inner)) /
                4;
    axes = axes.drop_back();
  }
  return misfit;
}

/// Near enough: a loop is about twice as long as its largest partial tile.
static std::vector<int64_t>
guessExtents(llvm::ArrayRef<ScheduleAttr> schedules) {
  std::vector<int64_t> extents(schedules.front().getTile().size(), 1);
  for (ScheduleAttr schedule : schedules)
    for (auto [extent, tile] :
         llvm::zip_equal(extents, schedule.getTile().asArrayRef()))
      extent = std::max(extent, 2 * tile);
  return extents;
}

void seedFromHint(TuningProblem &problem, const TilingHint &hint,
                  mlir::MLIRContext *context) {
  if (hint.empty())
    return;
  for (Family &family : problem.families) {
    std::vector<CandidateId> ranked = family.space.rankByEstimate();
    std::vector<ScheduleAttr> schedules;
    schedules.reserve(family.space.size());
    for (CandidateId id = 0; id < family.space.size(); ++id)
      schedules.push_back(parseSchedule(family.space[id].schedule, context));
    std::vector<int64_t> extents = guessExtents(schedules);
    std::vector<CandidateId> seeds;
    for (const std::vector<AxisHint> &axes : hint)
      seeds.push_back(
          *std::ranges::min_element(ranked, {}, [&](CandidateId id) {
            return getMisfit(schedules[id], extents, axes);
          }));
    family.start.seeds.insert(family.start.seeds.begin(), seeds.begin(),
                              seeds.end());
  }
}

} // namespace tileweld
