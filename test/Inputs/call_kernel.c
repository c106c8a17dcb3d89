// Calls a kernel in a process of its own, so that an emulator can run it.
//
// Usage: call_kernel LIBRARY ENTRY DIM...
// Standard input holds the count of arguments, then each one's size and bytes;
// numbers are 64 bits wide. Standard output gets the bytes after the call. The
// exit status is the entry's.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void require(int condition, const char *action) {
  if (condition)
    return;
  fprintf(stderr, "call_kernel: %s\n", action);
  exit(100);
}

static void readBytes(void *place, size_t size) {
  require(fread(place, 1, size, stdin) == size, "the input is cut short");
}

/// Memory that ends where an unreadable page begins.
static void *allocateGuarded(size_t size) {
  size_t page = sysconf(_SC_PAGESIZE);
  size_t end = (size / page + 1) * page;
  char *memory = mmap(NULL, end + page, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED && mprotect(memory + end, page, PROT_NONE) == 0,
          "cannot allocate");
  return memory + end - size;
}

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  int32_t (*entry)(void *const *, const int64_t *, void *) =
      library ? dlsym(library, argv[2]) : NULL;
  require(entry != NULL, dlerror());
  int64_t dims[argc];
  for (int i = 3; i < argc; ++i)
    dims[i - 3] = strtoll(argv[i], NULL, 10);

  uint64_t count = 0;
  readBytes(&count, sizeof count);
  uint64_t sizes[count];
  void *args[count];
  for (uint64_t i = 0; i < count; ++i) {
    readBytes(&sizes[i], sizeof sizes[i]);
    args[i] = allocateGuarded(sizes[i]);
    readBytes(args[i], sizes[i]);
  }
  int32_t status = entry(args, argc > 3 ? dims : NULL, NULL);
  for (uint64_t i = 0; i < count; ++i)
    fwrite(args[i], 1, sizes[i], stdout);
  return status;
}
