#include "tileweld/Conversion/Passes.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace tileweld {

#define GEN_PASS_DEF_EXPANDMATHPASS
#include "tileweld/Conversion/Passes.h.inc"

namespace {

struct ExpandMathPass : impl::ExpandMathPassBase<ExpandMathPass> {
  using Base::Base;

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateMathToLibmConversionPatterns(patterns);
    ConversionTarget libm(getContext());
    libm.markUnknownOpDynamicallyLegal([](Operation *op) {
      return !isa<math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp,
                  math::AsinhOp, math::AcoshOp>(op);
    });
    if (failed(applyFullConversion(getOperation(), libm, std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace tileweld
