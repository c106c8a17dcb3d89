#include "Libm.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tileweld {
namespace {

/// Finds or declares a private function whose arguments and result are `type`.
func::FuncOp getFunction(ModuleOp module, StringRef name, Type type,
                         size_t arity) {
  if (auto existing = module.lookupSymbol<func::FuncOp>(name))
    return existing;
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function = func::FuncOp::create(
      builder, name,
      builder.getFunctionType(SmallVector<Type>(arity, type), type));
  function.setPrivate();
  return function;
}

/// A kernel may have the name of the function that it calls. LLVM drops a
/// leading \1 from a symbol, by when the kernel is part of its C entry.
std::string avoidDefinitions(ModuleOp module, const std::string &symbol) {
  auto existing = module.lookupSymbol<func::FuncOp>(symbol);
  return existing && !existing.isExternal() ? "\1" + symbol : symbol;
}

/// Makes `function` apply `scalar` to each lane. As a loop in a function of its
/// own, this takes little code however many lanes and callers there are.
void defineLaneLoop(func::FuncOp function, func::FuncOp scalar) {
  function.setNoInline(true);
  auto builder = ImplicitLocOpBuilder::atBlockEnd(function.getLoc(),
                                                  function.addEntryBlock());
  auto type = cast<VectorType>(function.getResultTypes().front());
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  Value one = arith::ConstantIndexOp::create(builder, 1);
  Value count = arith::ConstantIndexOp::create(builder, type.getNumElements());

  SmallVector<Value> buffers;
  for (Value argument : function.getArguments()) {
    buffers.push_back(memref::AllocaOp::create(
        builder, MemRefType::get(type.getShape(), type.getElementType())));
    vector::StoreOp::create(builder, argument, buffers.back(), zero);
  }
  auto loop = scf::ForOp::create(builder, zero, count, one);
  Value results = vector::LoadOp::create(builder, type, buffers.front(), zero);
  func::ReturnOp::create(builder, results);

  builder.setInsertionPointToStart(loop.getBody());
  Value lane = loop.getInductionVar();
  SmallVector<Value> operands;
  for (Value buffer : buffers)
    operands.push_back(memref::LoadOp::create(builder, buffer, lane));
  Value result = func::CallOp::create(builder, scalar, operands).getResult(0);
  memref::StoreOp::create(builder, result, buffers.front(), lane);
}

} // namespace

Lanes callLibm(StringRef name, ArrayRef<Lanes> operands) {
  const Lanes &first = operands.front();
  ImplicitLocOpBuilder &builder = first.getBuilder();
  auto module = builder.getBlock()->getParent()->getParentOfType<ModuleOp>();
  Type element = first.getElementType();
  std::string symbol = (name + (element.isF32() ? "f" : "")).str();
  func::FuncOp callee = getFunction(module, avoidDefinitions(module, symbol),
                                    element, operands.size());

  if (auto type = dyn_cast<VectorType>(first.getType())) {
    std::string loopName =
        llvm::formatv("tw.{0}.{1}", symbol, type.getNumElements());
    func::FuncOp loop = getFunction(module, loopName, type, operands.size());
    if (loop.isExternal())
      defineLaneLoop(loop, callee);
    callee = loop;
  }
  auto values = llvm::to_vector_of<Value>(operands);
  return first.wrap(func::CallOp::create(builder, callee, values).getResult(0));
}

Lanes callLibmWhere(Lanes mask, StringRef name, ArrayRef<Lanes> operands,
                    Lanes otherwise) {
  ImplicitLocOpBuilder &builder = mask.getBuilder();
  auto branch = scf::IfOp::create(builder, otherwise.getType(), mask.any(),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(
      builder, Value(select(mask, callLibm(name, operands), otherwise)));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, Value(otherwise));
  return mask.wrap(branch.getResult(0));
}

} // namespace tileweld
