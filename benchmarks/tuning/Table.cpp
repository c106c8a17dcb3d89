#include "Table.h"

#include "tileweld/Tuning/Json.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tileweld {

constexpr int kTableVersion = 1;

static SearchSpace narrow(const std::shared_ptr<SearchSpace> &whole,
                          const std::vector<Knob> &knobs) {
  SchedulePoint point;
  for (auto [knob, all, usual] : llvm::zip_equal(
           knobs, whole->getKnobs(), whole->getPoint(kDefaultCandidate)))
    point.push_back(llvm::find(knob.values, all.values[usual]) -
                    knob.values.begin());
  return {knobs, point, [whole](const KnobSettings &settings) {
            std::optional<CandidateId> id = whole->findNearest(settings);
            return id ? std::optional((*whole)[*id]) : std::nullopt;
          }};
}

/// Drops inner values of the longest knob. Keeping the ends keeps the space as
/// wide as it was.
static SearchSpace thin(SearchSpace space, size_t minSchedules) {
  auto whole = std::make_shared<SearchSpace>(space);
  while (space.size() > minSchedules) {
    std::vector<Knob> knobs = space.getKnobs().vec();
    auto longest = std::ranges::max_element(
        knobs, {}, [](const Knob &knob) { return knob.values.size(); });
    size_t position = (longest->values.size() - 1) / 2;
    if (position == space.getPoint(kDefaultCandidate)[longest - knobs.begin()])
      ++position;
    longest->values.erase(longest->values.begin() + position);
    SearchSpace thinner = narrow(whole, knobs);
    if (thinner.size() < minSchedules)
      break;
    space = std::move(thinner);
  }
  return space;
}

static llvm::Error readRatios(Table &table) {
  std::string path = table.getPath(".json");
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::Error::success();
  llvm::Expected<llvm::json::Value> value = parseJson((*file)->getBuffer());
  if (!value)
    return llvm::createFileError(path, value.takeError());
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(*value, root);
  int version = 0;
  std::string identity;
  if (!fields || !fields.map("version", version) ||
      !fields.map("key", identity) || !fields.map("ratios", table.ratios))
    return llvm::createFileError(path, root.getError());
  if (version != kTableVersion || identity != table.key.getIdentity())
    return llvm::createStringError(path + ": is of another version or target");
  return llvm::Error::success();
}

llvm::Expected<Table> Table::open(llvm::StringRef kernelPath,
                                  llvm::StringRef folder, size_t minSchedules) {
  llvm::Expected<Subject> subject = Subject::load(kernelPath, folder);
  if (!subject)
    return subject.takeError();
  Table table{std::move(*subject)};
  std::vector<Family> &families = table.problem.families;
  families.erase(families.begin() + 1, families.end());
  table.wholeSize = families.front().space.size();
  families.front().space = thin(families.front().space, minSchedules);
  if (llvm::Error error = readRatios(table))
    return error;
  return table;
}

llvm::Error Table::save() const {
  llvm::json::Object times;
  for (const auto &[schedule, passes] : ratios)
    times[schedule] = passes;
  return llvm::writeToOutput(getPath(".json"), [&](llvm::raw_ostream &os) {
    os << llvm::json::Value(llvm::json::Object{{"version", kTableVersion},
                                               {"key", key.getIdentity()},
                                               {"ratios", std::move(times)}});
    return llvm::Error::success();
  });
}

Schedules Table::getCandidate(CandidateId id) const {
  Choices choices = problem.defaults;
  getFamily().apply(getFamily().space.getSettings(id), choices);
  return getSchedules(choices);
}

double Table::getRatio(CandidateId id) const {
  if (id == kDefaultCandidate)
    return 1;
  auto found = ratios.find(getFamily().space[id].schedule);
  return found == ratios.end() || found->second.empty()
             ? INFINITY
             : MedianTime::fromSamples(found->second).seconds;
}

} // namespace tileweld
