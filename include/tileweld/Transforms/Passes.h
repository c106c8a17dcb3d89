#ifndef TILEWELD_TRANSFORMS_PASSES_H
#define TILEWELD_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace tileweld {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tileweld/Transforms/Passes.h.inc"

} // namespace tileweld

#endif // TILEWELD_TRANSFORMS_PASSES_H
