// A space whose knobs are the fields of a back end's struct of choices.

#ifndef TILEWELD_LIB_SCHEDULE_KNOBSPACE_H
#define TILEWELD_LIB_SCHEDULE_KNOBSPACE_H

#include "tileweld/Schedule/ScheduleSpace.h"

namespace tileweld {

template <typename Choices>
class KnobSpace : public ScheduleSpace {
public:
  llvm::ArrayRef<Knob> getKnobs() const final { return knobs; }

  SchedulePoint getDefaultPoint() const final {
    SchedulePoint point;
    for (auto [knob, field] : llvm::zip_equal(knobs, fields))
      point.push_back(llvm::find(knob.values, defaults.*field) -
                      knob.values.begin());
    return point;
  }

  ScheduleAttr getSchedule(const SchedulePoint &point) const final {
    Choices choices = defaults;
    for (auto [knob, field, position] : llvm::zip_equal(knobs, fields, point))
      choices.*field = knob.values[position];
    return buildIfLegal(choices);
  }

protected:
  virtual ScheduleAttr buildIfLegal(const Choices &choices) const = 0;

  /// The knob also gets its value in `defaults`.
  void declare(llvm::StringRef name, int64_t Choices::*field,
               llvm::SmallVector<int64_t> values) {
    values.push_back(defaults.*field);
    llvm::sort(values);
    values.erase(llvm::unique(values), values.end());
    knobs.push_back({name.str(), std::move(values)});
    fields.push_back(field);
  }

  Choices defaults;

private:
  llvm::SmallVector<Knob> knobs;
  llvm::SmallVector<int64_t Choices::*> fields;
};

} // namespace tileweld

#endif // TILEWELD_LIB_SCHEDULE_KNOBSPACE_H
