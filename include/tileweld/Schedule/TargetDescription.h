// What the compiler knows about the processor that it compiles for.

#ifndef TILEWELD_SCHEDULE_TARGETDESCRIPTION_H
#define TILEWELD_SCHEDULE_TARGETDESCRIPTION_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace tileweld {

struct TargetDescription {
  /// Looks up `native`, an LLVM CPU, `sm_80` or `sm_90`. `threads` of 0 means
  /// this host's count; a GPU ignores it.
  static llvm::Expected<TargetDescription> lookup(llvm::StringRef name,
                                                  unsigned threads = 0);

  bool hasFeature(llvm::StringRef feature) const;
  bool isX86() const;
  bool isGPU() const { return multiprocessors != 0; }

  std::string triple;
  /// LLVM's name of the CPU; never `native`.
  std::string cpu;
  /// Every LLVM feature that code may use, sorted, without a leading `+`.
  std::vector<std::string> features;

  unsigned threads = 1;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  bool hasFma = false;
  /// Whether the processor converts between `f16` and `f32`.
  bool hasHalfConversion = false;
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;
  int64_t lastLevelBytes = 32 << 20;

  /// Of a GPU's usual model: the A100 for `sm_80`, the H100 for `sm_90`.
  int64_t multiprocessors = 0;
  double memoryBytesPerSecond = 0;
  /// False if whoever launches the kernel gives it no dynamic shared memory.
  bool mayRequestSharedMemory = true;
};

} // namespace tileweld

#endif // TILEWELD_SCHEDULE_TARGETDESCRIPTION_H
