#include "tileweld/Conversion/Passes.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Transforms/DialectConversion.h"

namespace tileweld {
#define GEN_PASS_DEF_LOWERTONVVMPASS
#include "tileweld/Conversion/Passes.h.inc"
} // namespace tileweld

using namespace mlir;

static void keepDeviceCode(ModuleOp module) {
  Block kept;
  for (auto device : module.getOps<gpu::GPUModuleOp>())
    kept.getOperations().splice(kept.end(), device.getBody()->getOperations());
  module.getBody()->clear();
  module.getBody()->getOperations().splice(module.end(), kept.getOperations());
  module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
}

/// Upstream's own pass would also turn every math op into a call of libdevice.
static LogicalResult convertGPUOps(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LowerToLLVMOptions options(context);
  options.overrideIndexBitwidth(64);
  LLVMTypeConverter converter(context, options);
  converter.addConversion([&](nvgpu::DeviceAsyncTokenType) -> Type {
    return IntegerType::get(context, 32);
  });
  RewritePatternSet patterns(context);
  populateNVGPUToNVVMConversionPatterns(converter, patterns);
  populateGpuToNVVMConversionPatterns(converter, patterns);

  ConversionTarget target(*context);
  target.addIllegalDialect<gpu::GPUDialect, nvgpu::NVGPUDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(module, target, std::move(patterns));
}

namespace {

struct LowerToNVVMPass : tileweld::impl::LowerToNVVMPassBase<LowerToNVVMPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<gpu::GPUDialect, LLVM::LLVMDialect, NVVM::NVVMDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module.getOps<gpu::GPUModuleOp>().empty()) {
      emitError(module.getLoc(),
                "there is no device code; run tw-outline-launches first");
      return signalPassFailure();
    }
    keepDeviceCode(module);
    if (failed(convertGPUOps(module)))
      return signalPassFailure();
    // What the launch needs to know is no longer the function's concern.
    for (func::FuncOp function : module.getOps<func::FuncOp>()) {
      function->setDiscardableAttrs(ArrayRef<NamedAttribute>());
      function.removeArgAttrsAttr();
    }
  }
};

} // namespace
