// From LLVM IR to PTX.

#ifndef TILEWELD_LIB_TARGET_GPU_PTX_H
#define TILEWELD_LIB_TARGET_GPU_PTX_H

#include "tileweld/Target/GPULibrary.h"

#include "llvm/IR/Module.h"

namespace tileweld::cuda {

/// Needs the kernels of `addKernels`. Links libdevice if they call functions of
/// libm, and fails if it is then not found.
llvm::Expected<std::string> compileToPTX(llvm::Module &module,
                                         const Manifest &manifest,
                                         llvm::ArrayRef<GPULaunch> launches);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_TARGET_GPU_PTX_H
