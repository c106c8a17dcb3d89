#include "Workarounds.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

namespace tileweld {

void splitThreeByteStores(llvm::Function &function) {
  llvm::IRBuilder<> builder(function.getContext());
  llvm::Type *byte = builder.getInt8Ty();
  llvm::Type *threeBytes = llvm::FixedVectorType::get(byte, 3);
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (!store || store->getValueOperand()->getType() != threeBytes)
      continue;
    builder.SetInsertPoint(store);
    for (uint64_t lane = 0; lane < 3; ++lane)
      builder.CreateStore(
          builder.CreateExtractElement(store->getValueOperand(), lane),
          builder.CreateConstGEP1_64(byte, store->getPointerOperand(), lane));
    store->eraseFromParent();
  }
}

static unsigned countLanes(const llvm::Value *value) {
  auto *type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return type ? type->getNumElements() : 1;
}

static llvm::Value *resize(llvm::Value *vector, unsigned lanes,
                           llvm::BasicBlock::iterator before) {
  unsigned kept = std::min(lanes, countLanes(vector));
  return llvm::IRBuilder<>(before->getParent(), before)
      .CreateShuffleVector(vector,
                           llvm::createSequentialMask(0, kept, lanes - kept));
}

void padVectorsBetweenBlocks(llvm::Function &function) {
  llvm::SmallVector<llvm::Instruction *> odd;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (!llvm::isPowerOf2_32(countLanes(&instruction)))
      odd.push_back(&instruction);

  llvm::DenseMap<llvm::Value *, llvm::Value *> padded;
  auto getPadded = [&](llvm::Value *value) {
    llvm::Value *&twin = padded[value];
    if (twin)
      return twin;
    unsigned lanes = llvm::bit_ceil(countLanes(value));
    auto *instruction = llvm::dyn_cast<llvm::Instruction>(value);
    if (auto *phi = llvm::dyn_cast<llvm::PHINode>(value))
      return twin = llvm::PHINode::Create(
                 llvm::FixedVectorType::get(phi->getType()->getScalarType(),
                                            lanes),
                 phi->getNumIncomingValues(), "", phi->getIterator());
    return twin = resize(value, lanes,
                         instruction ? std::next(instruction->getIterator())
                                     : function.front().getFirstInsertionPt());
  };

  llvm::SmallVector<llvm::PHINode *> phis;
  for (llvm::Instruction *instruction : odd) {
    auto *phi = llvm::dyn_cast<llvm::PHINode>(instruction);
    for (llvm::Use &use : llvm::make_early_inc_range(instruction->uses())) {
      auto *user = llvm::cast<llvm::Instruction>(use.getUser());
      if (!llvm::isa<llvm::PHINode>(user) &&
          (phi || user->getParent() != instruction->getParent()))
        use.set(resize(getPadded(instruction), countLanes(instruction),
                       user->getIterator()));
    }
    if (!phi)
      continue;
    phis.push_back(phi);
    auto *twin = llvm::cast<llvm::PHINode>(getPadded(phi));
    for (auto [value, block] :
         llvm::zip_equal(phi->incoming_values(), phi->blocks()))
      twin->addIncoming(getPadded(value), block);
  }
  for (llvm::PHINode *phi : phis)
    phi->dropAllReferences();
  for (llvm::PHINode *phi : phis)
    phi->eraseFromParent();
}

void widenLongBoolShuffles(llvm::Function &function) {
  constexpr unsigned kMaskLanes = 64;
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *shuffle = llvm::dyn_cast<llvm::ShuffleVectorInst>(&instruction);
    if (!shuffle || !shuffle->getType()->isIntOrIntVectorTy(1) ||
        std::max(countLanes(shuffle), countLanes(shuffle->getOperand(0))) <=
            kMaskLanes)
      continue;
    llvm::IRBuilder<> builder(shuffle);
    llvm::Type *bytes =
        shuffle->getOperand(0)->getType()->getWithNewBitWidth(8);
    llvm::Value *first = builder.CreateSExt(shuffle->getOperand(0), bytes);
    llvm::Value *second = builder.CreateSExt(shuffle->getOperand(1), bytes);
    shuffle->replaceAllUsesWith(builder.CreateIsNeg(
        builder.CreateShuffleVector(first, second, shuffle->getShuffleMask())));
    shuffle->eraseFromParent();
  }
}

} // namespace tileweld
