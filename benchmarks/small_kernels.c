// The loops that small_kernels.py sets against Tileweld's kernels, behind the
// same entry, and the loop that times both.
#include <stdint.h>
#include <time.h>

typedef int32_t Entry(void *const *args, const int64_t *dims, void *stream);

// ROWS and COLUMNS come from the command line.
enum { SIZE = ROWS * COLUMNS };

// `restrict` on parameters tells the compiler what the entry's contract tells
// Tileweld: that no arguments overlap.
#define KERNEL2(name, a, b)                                                    \
  static void name##_loop(const float *restrict a, float *restrict b);         \
  int32_t name(void *const *args, const int64_t *dims, void *stream) {         \
    name##_loop(args[0], args[1]);                                             \
    return 0;                                                                  \
  }                                                                            \
  static void name##_loop(const float *restrict a, float *restrict b)

#define KERNEL3(name, a, b, c)                                                 \
  static void name##_loop(const float *restrict a, const float *restrict b,    \
                          float *restrict c);                                  \
  int32_t name(void *const *args, const int64_t *dims, void *stream) {         \
    name##_loop(args[0], args[1], args[2]);                                    \
    return 0;                                                                  \
  }                                                                            \
  static void name##_loop(const float *restrict a, const float *restrict b,    \
                          float *restrict c)

KERNEL3(add, x, y, out) {
  for (int i = 0; i < SIZE; ++i)
    out[i] = x[i] + y[i];
}

KERNEL3(chain, x, y, out) {
  for (int i = 0; i < SIZE; ++i) {
    float sum = x[i] + y[i], difference = x[i] - y[i];
    float blend = (sum * difference + x[i]) * sum + y[i];
    out[i] = __builtin_fabsf(blend * difference + x[i]) * sum;
  }
}

KERNEL3(bias, x, row, out) {
  for (int i = 0; i < ROWS; ++i)
    for (int j = 0; j < COLUMNS; ++j)
      out[i * COLUMNS + j] = x[i * COLUMNS + j] + row[j];
}

KERNEL3(scale, x, column, out) {
  for (int i = 0; i < ROWS; ++i)
    for (int j = 0; j < COLUMNS; ++j)
      out[i * COLUMNS + j] = x[i * COLUMNS + j] * column[i];
}

KERNEL2(row_sum, x, out) {
  for (int i = 0; i < ROWS; ++i) {
    float sum = 0;
    for (int j = 0; j < COLUMNS; ++j)
      sum += x[i * COLUMNS + j];
    out[i] = sum;
  }
}

KERNEL2(column_sum, x, out) {
  for (int j = 0; j < COLUMNS; ++j)
    out[j] = x[j];
  for (int i = 1; i < ROWS; ++i)
    for (int j = 0; j < COLUMNS; ++j)
      out[j] += x[i * COLUMNS + j];
}

double nanoseconds_per_call(Entry *entry, void *const *args, int64_t calls) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int64_t i = 0; i < calls; ++i)
    entry(args, 0, 0);
  clock_gettime(CLOCK_MONOTONIC, &end);
  return ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) /
         calls;
}
