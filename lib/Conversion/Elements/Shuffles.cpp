#include "Shuffles.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace tileweld;

constexpr int64_t kPoison = vector::ShuffleOp::kPoisonIndex;

int64_t tileweld::countLanes(Value vector) {
  return cast<VectorType>(vector.getType()).getNumElements();
}

Value tileweld::shuffleLanes(IndexBuilder &builder, Value vector,
                             ArrayRef<int64_t> mask) {
  if (llvm::equal(mask, llvm::seq(countLanes(vector))))
    return vector;
  return vector::ShuffleOp::create(builder, vector, vector, mask);
}

Value tileweld::sliceLanes(IndexBuilder &builder, Value vector, int64_t begin,
                           int64_t count) {
  return shuffleLanes(builder, vector,
                      llvm::to_vector(llvm::seq(begin, begin + count)));
}

Value tileweld::concatLanes(IndexBuilder &builder, ArrayRef<Value> vectors) {
  if (vectors.size() == 1)
    return vectors.front();
  size_t half = llvm::bit_ceil(vectors.size()) / 2;
  Value head = concatLanes(builder, vectors.take_front(half));
  Value tail = concatLanes(builder, vectors.drop_front(half));
  int64_t lanes = countLanes(head) + countLanes(tail);
  // A shuffle of unequal operands would be lowered lane by lane.
  auto padded = llvm::to_vector(llvm::seq(countLanes(tail)));
  padded.resize(countLanes(head), kPoison);
  return vector::ShuffleOp::create(builder, head,
                                   shuffleLanes(builder, tail, padded),
                                   llvm::to_vector(llvm::seq(lanes)));
}

void tileweld::forEachLane(ArrayRef<int64_t> box,
                           function_ref<void(ArrayRef<int64_t>)> visit) {
  SmallVector<int64_t> strides = computeStrides(box);
  for (int64_t lane : llvm::seq(llvm::product_of(box)))
    visit(delinearize(lane, strides));
}

Value tileweld::resizeBox(IndexBuilder &builder, Value vector,
                          ArrayRef<int64_t> from, ArrayRef<int64_t> to,
                          ArrayRef<int64_t> origin, TypedAttr padding) {
  int64_t lanes = countLanes(vector);
  SmallVector<int64_t> mask;
  forEachLane(to, [&](ArrayRef<int64_t> position) {
    int64_t lane = 0;
    bool isInside = true;
    for (auto [index, start, size] : llvm::zip_equal(position, origin, from)) {
      isInside &= start + index < size;
      lane = lane * size + start + index;
    }
    mask.push_back(isInside ? lane : lanes);
  });
  if (!llvm::is_contained(mask, lanes))
    return shuffleLanes(builder, vector, mask);
  return vector::ShuffleOp::create(builder, vector,
                                   builder.splat(padding, lanes), mask);
}
