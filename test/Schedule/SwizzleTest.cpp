#include "tileweld/Schedule/BlockContraction.h"

#include <gtest/gtest.h>
#include <set>

using namespace tileweld;

// `ldmatrix` reads the same chunk of eight lines at once, and eight threads
// that copy write eight chunks in a row.
TEST(Swizzle, SpreadsEachAccessOverAllBanks) {
  constexpr int64_t kChunk = 8;
  for (int64_t line : {16, 32, 64, 128, 256}) {
    Swizzle swizzle(line, kChunk);
    auto countBankGroups = [&](int64_t first, int64_t stride) {
      std::set<int64_t> groups;
      for (int64_t i : llvm::seq(8))
        groups.insert(swizzle.apply(first + i * stride) / kChunk % 8);
      return groups.size();
    };
    for (int64_t first = 0; first < 32 * line; first += kChunk) {
      if (first / line % 8 == 0) {
        EXPECT_EQ(countBankGroups(first, line), 8U) << line << " " << first;
      }
      if (first / kChunk % 8 == 0) {
        EXPECT_EQ(countBankGroups(first, kChunk), 8U) << line << " " << first;
      }
      EXPECT_EQ(swizzle.apply(first) / line, first / line);
    }
  }
}
