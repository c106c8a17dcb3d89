#include "Alignment.h"

#include "tileweld/Schedule/BlockTiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace tileweld;

namespace {

/// Finds a power of two, up to the widest access, that divides an index.
class Divisors {
public:
  int64_t get(Value index) {
    if (int64_t known = cache.lookup(index))
      return known;
    int64_t divisor = std::gcd(find(index), kMaxAccessBytes);
    cache[index] = divisor;
    return divisor;
  }

private:
  int64_t getCommon(Value lhs, Value rhs) {
    return std::min(get(lhs), get(rhs));
  }

  int64_t find(Value index) {
    if (std::optional<int64_t> constant = getConstantIntValue(index))
      return *constant % kMaxAccessBytes;
    if (scf::ForOp loop = scf::getForInductionVarOwner(index))
      return getCommon(loop.getLowerBound(), loop.getStep());
    if (!index.getDefiningOp())
      return 1;
    return TypeSwitch<Operation *, int64_t>(index.getDefiningOp())
        .Case<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::RemUIOp,
              arith::XOrIOp>(
            [&](auto op) { return getCommon(op.getLhs(), op.getRhs()); })
        .Case([&](arith::SelectOp op) {
          return getCommon(op.getTrueValue(), op.getFalseValue());
        })
        .Case([&](arith::MulIOp op) {
          return get(op.getLhs()) * get(op.getRhs());
        })
        .Default([](Operation *) { return 1; });
  }

  DenseMap<Value, int64_t> cache;
};

} // namespace

void cuda::annotateAlignment(func::FuncOp function) {
  Divisors divisors;
  Builder builder(function.getContext());
  auto markArgument = [&](Value buffer) {
    if (auto argument = dyn_cast<BlockArgument>(buffer))
      function.setArgAttr(argument.getArgNumber(),
                          LLVM::LLVMDialect::getAlignAttrName(),
                          builder.getI64IntegerAttr(kMaxAccessBytes));
  };
  auto annotate = [&](auto access) {
    VectorType type = access.getVectorType();
    int64_t bytes = getElementBytes(type.getElementType());
    int64_t lanes = std::gcd(type.getNumElements(),
                             divisors.get(access.getIndices().front()));
    if (lanes == 1)
      return;
    access.setAlignment(std::min(lanes * bytes, kMaxAccessBytes));
    markArgument(access.getBase());
  };
  function.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<vector::LoadOp, vector::StoreOp>(annotate)
        .Case([&](nvgpu::DeviceAsyncCopyOp copy) {
          if (copy.getDstElements() != 1)
            markArgument(copy.getSrc());
        });
  });
}
