// How every reader refuses a file of a later release.

#ifndef TILEWELD_RUNTIME_FORMATVERSION_H
#define TILEWELD_RUNTIME_FORMATVERSION_H

#include <cstdint>
#include <string>

namespace tileweld {

inline std::string describeLaterVersion(int64_t version, int64_t newestKnown) {
  return "it has version " + std::to_string(version) +
         ", but this release reads up to " + std::to_string(newestKnown) +
         "; upgrade Tileweld";
}

} // namespace tileweld

#endif // TILEWELD_RUNTIME_FORMATVERSION_H
