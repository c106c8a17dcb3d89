// AKG's convention for CUDA: one launch, whose parameters are the tensors.

#ifndef TILEWELD_LIB_TARGET_GPU_AKGLAUNCH_H
#define TILEWELD_LIB_TARGET_GPU_AKGLAUNCH_H

#include "tileweld/Target/GPULibrary.h"

#include "llvm/IR/Module.h"

namespace tileweld::cuda {

/// Adds the device function `name`, which does what `launches` do but takes
/// each argument of the kernel and then any workspace. The shapes must be
/// static.
llvm::Expected<GPULaunch> addAkgLaunch(llvm::Module &module,
                                       const Manifest &manifest,
                                       llvm::ArrayRef<GPULaunch> launches,
                                       llvm::StringRef name);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_TARGET_GPU_AKGLAUNCH_H
