#ifndef TILEWELD_CONVERSION_PASSES_TD
#define TILEWELD_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar targetOption = Option<"target", "target", "std::string", "\"native\"",
                             "`native` or the name of an LLVM CPU">;

def DistributePass : Pass<"tw-distribute", "::mlir::ModuleOp"> {
  let summary = "Shares a tiled kernel's tasks between threads";
  let description = [{
    Gives the kernel two more arguments, a thread's number and the count of
    threads, and has each thread run a contiguous share of each `scf.forall`.
    The loops move to private functions, and equal ones share a function. A
    kernel with work for several threads is marked `tw.parallel`, and its
    barriers call the OpenMP runtime.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
    "::mlir::LLVM::LLVMDialect",
  ];
}

def EmitTilesPass : Pass<"tw-emit-tiles", "::mlir::func::FuncOp"> {
  let summary = "Turns each `tw.tile` into loops over vectors";
  let options = [targetOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect", "::mlir::LLVM::LLVMDialect",
  ];
}

def ExpandMathPass : Pass<"tw-expand-math", "::mlir::ModuleOp"> {
  let summary = "Expands math functions and conversions that the target lacks";
  let description = [{
    Afterwards the code needs no library but libm, and the `f32`
    functions stay in vector registers. A 16-bit float type that the target
    cannot convert becomes `i16` everywhere, in signatures too. Fails on
    arithmetic in a type other than `f32` and `f64`.
  }];
  let options = [
    targetOption,
    Option<"fastMath", "fast-math", "bool", "false", "Relax the strict numerics">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect",
    "::mlir::LLVM::LLVMDialect",
  ];
}

def LowerToLLVMPass : Pass<"tw-lower-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Converts emitted loops to the LLVM dialect";
  let description = [{
    Needs one-dimensional vectors and expanded math. Indices are 64 bits wide,
    and a memref argument becomes the fields of its descriptor, with its
    `llvm.noalias` on the pointer that is accessed. Private functions become
    internal. Fails on an op that it cannot convert.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect",
  ];
}

#endif // TILEWELD_CONVERSION_PASSES_TD
