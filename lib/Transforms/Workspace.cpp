#include "Workspace.h"

#include <map>

using namespace mlir;
using namespace tileweld;

constexpr int64_t kAlignment = 64;

namespace {

/// Hands out slots of the workspace to temporaries in order of their stages.
class SlotPool {
public:
  unsigned acquire(const Temporary &temporary) {
    while (!busy.empty() && busy.begin()->first < temporary.firstStage) {
      unsigned slot = busy.extract(busy.begin()).mapped();
      idle.emplace(sizes[slot].estimate(), slot);
    }
    unsigned slot = takeIdleSlot(temporary.bytes).value_or(sizes.size());
    if (slot == sizes.size())
      sizes.push_back(temporary.bytes);
    busy.emplace(temporary.lastStage, slot);
    return slot;
  }

  ArrayRef<Extent> getSizes() const { return sizes; }

private:
  /// The smallest one that is large enough for all values of the symbols.
  std::optional<unsigned> takeIdleSlot(const Extent &bytes) {
    for (auto it = idle.lower_bound(bytes.estimate()); it != idle.end(); ++it) {
      const Extent &size = sizes[it->second];
      if ((size.isStatic() && bytes.isStatic()) || size == bytes)
        return idle.extract(it).mapped();
    }
    return std::nullopt;
  }

  SmallVector<Extent> sizes;
  std::multimap<unsigned, unsigned> busy;
  std::multimap<int64_t, unsigned> idle;
};

} // namespace

WorkspaceLayout tileweld::planWorkspace(ArrayRef<Temporary> temporaries,
                                        MLIRContext *context) {
  auto order = llvm::to_vector(llvm::seq<unsigned>(temporaries.size()));
  llvm::stable_sort(order, [&](unsigned lhs, unsigned rhs) {
    return temporaries[lhs].firstStage < temporaries[rhs].firstStage;
  });
  SlotPool pool;
  SmallVector<unsigned> slots(temporaries.size());
  for (unsigned index : order)
    slots[index] = pool.acquire(temporaries[index]);

  WorkspaceLayout layout{{}, getAffineConstantExpr(0, context)};
  SmallVector<AffineExpr> slotOffsets;
  for (const Extent &size : pool.getSizes()) {
    slotOffsets.push_back(layout.bytes);
    layout.bytes =
        layout.bytes + size.toExpr(context).ceilDiv(kAlignment) * kAlignment;
  }
  for (unsigned slot : slots)
    layout.offsets.push_back(slotOffsets[slot]);
  return layout;
}
