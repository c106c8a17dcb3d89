#ifndef TILEWELD_LIB_CAPI_ERROR_H
#define TILEWELD_LIB_CAPI_ERROR_H

#include "tileweld-c/Kernel.h"

#include <string>

struct TileweldError {
  TileweldErrorKind kind;
  std::string message;
};

namespace tileweld {

inline TileweldError *makeError(TileweldErrorKind kind, std::string message) {
  return new TileweldError{kind, std::move(message)};
}

} // namespace tileweld

#endif // TILEWELD_LIB_CAPI_ERROR_H
