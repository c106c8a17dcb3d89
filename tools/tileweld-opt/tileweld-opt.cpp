// Runs any of Tileweld's passes on an IR file.

#include "tileweld/Conversion/Passes.h"
#include "tileweld/Dialect/TW/TWOps.h"
#include "tileweld/Driver/LocalEvaluator.h"
#include "tileweld/Driver/Pipelines.h"
#include "tileweld/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

int main(int argc, char **argv) {
  registerCanonicalizerPass();
  registerCSEPass();
  tileweld::registerTransformsPasses();
  tileweld::registerConversionPasses();
  tileweld::registerTunePass();
  tileweld::registerPipelines();

  DialectRegistry registry;
  registry
      .insert<tileweld::TWDialect, affine::AffineDialect, arith::ArithDialect,
              func::FuncDialect, gpu::GPUDialect, LLVM::LLVMDialect,
              NVVM::NVVMDialect, math::MathDialect, memref::MemRefDialect,
              scf::SCFDialect, ub::UBDialect, vector::VectorDialect>();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "Runs Tileweld's passes on IR\n", registry));
}
