// Rewrites device code to run on the host, under Embedded/Emulator.c.

#ifndef TILEWELD_LIB_TARGET_GPU_EMULATION_H
#define TILEWELD_LIB_TARGET_GPU_EMULATION_H

#include "tileweld/Target/GPULibrary.h"

#include "llvm/IR/Module.h"

namespace tileweld::cuda {

/// Needs the kernels of `addKernels`. NVVM's intrinsics become calls of the
/// emulator, which also checks each access, and each kernel then takes its
/// parameters as an array. Fails on an intrinsic that the emulator lacks.
llvm::Error prepareEmulation(llvm::Module &module, const Manifest &manifest,
                             llvm::ArrayRef<GPULaunch> launches);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_TARGET_GPU_EMULATION_H
