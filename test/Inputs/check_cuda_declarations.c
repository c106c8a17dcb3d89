// Compiles only if CudaDriver.h agrees with cuda.h. In C an enumeration is
// compatible with `unsigned`, so the whole type of each function is compared.

#include "tileweld/Runtime/CudaDriver.h"

#include <cuda.h>

#define CHECK(symbol, ...)                                                     \
  _Static_assert(                                                              \
      __builtin_types_compatible_p(__typeof__(symbol), unsigned(__VA_ARGS__)), \
      #symbol);
TW_CUDA_LAUNCH_FUNCTIONS(CHECK)
TW_CUDA_RUNNER_FUNCTIONS(CHECK)

#define CHECK_VALUE(name) _Static_assert(TW_##name == name, #name)
CHECK_VALUE(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
CHECK_VALUE(CU_STREAM_CAPTURE_MODE_RELAXED);
CHECK_VALUE(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
CHECK_VALUE(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);

#ifdef WRONG
CHECK(cuMemFree_v2, void *)
#endif
