// How long candidates are timed, in a live run and from a bundle alike.

#ifndef TILEWELD_MEASURE_SAMPLING_H
#define TILEWELD_MEASURE_SAMPLING_H

namespace tileweld {

constexpr double kRaceSampleSeconds = 1.5e-3;
/// Longer, so that caches settle as they do in a loop of calls.
constexpr double kFinalSampleSeconds = 6e-3;
constexpr unsigned kMaxDuelRounds = 45;
/// A call this long goes through far more than the caches hold, or works on it
/// for long enough not to care.
constexpr double kLongCallSeconds = 12e-3;
/// One such call lasts as long as all of a short one's samples in a race, and
/// even being the first call adds little to it.
constexpr double kVeryLongCallSeconds = 36e-3;

} // namespace tileweld

#endif // TILEWELD_MEASURE_SAMPLING_H
