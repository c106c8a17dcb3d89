// Reads and writes given amounts of memory with no arithmetic to speak of: the
// time that a memory-bound kernel of the same footprint can approach.
#include <stddef.h>
#include <stdint.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

typedef uint64_t Half __attribute__((vector_size(32)));

// Sizes count 64-byte lines. The first `shared` written lines are also read, as
// in an in-place update. Work goes in steps of about 2 KB, so that reads and
// writes overlap as they do in a kernel.
uint64_t stream(const Half *in, size_t reads, Half *out, size_t writes,
                size_t shared, int bypass) {
  const size_t steps = (reads + writes) / 32 + 1;
  const size_t readRate = (reads << 24) / steps,
               sharedRate = (shared << 24) / steps;
  const size_t writeRate = ((writes - shared) << 24) / steps;
  Half *fresh = out + 2 * shared;
  uint64_t total = 0;
#pragma omp parallel reduction(^ : total)
  {
    Half a = {1}, b = {2};
#pragma omp for schedule(static) nowait
    for (size_t step = 0; step < steps; ++step) {
      for (size_t i = step * readRate >> 24; i < (step + 1) * readRate >> 24;
           ++i)
        a ^= in[2 * i], b ^= in[2 * i + 1];
      for (size_t i = step * sharedRate >> 24;
           i < (step + 1) * sharedRate >> 24; ++i)
        out[2 * i] ^= a, out[2 * i + 1] ^= b;
      size_t i = step * writeRate >> 24, end = (step + 1) * writeRate >> 24;
#ifdef __AVX2__
      for (; bypass && i < end; ++i) {
        _mm256_stream_si256((__m256i *)&fresh[2 * i], (__m256i)a);
        _mm256_stream_si256((__m256i *)&fresh[2 * i + 1], (__m256i)b);
      }
#endif
      for (; i < end; ++i)
        fresh[2 * i] = a, fresh[2 * i + 1] = b;
    }
    a ^= b;
    total = a[0] ^ a[1] ^ a[2] ^ a[3];
  }
  return total;
}
