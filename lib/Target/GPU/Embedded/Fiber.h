// Switches between stacks. `swapcontext` would make a system call each time.

#ifndef TILEWELD_LIB_TARGET_GPU_EMBEDDED_FIBER_H
#define TILEWELD_LIB_TARGET_GPU_EMBEDDED_FIBER_H

/// Pushes the registers that a callee must save, stores the stack pointer in
/// `from`, and pops the same registers from the stack `to`.
void twSwitchFiber(void **from, void *to);

#define TW_BEGIN_SWITCH                                                        \
  ".pushsection .text\n.p2align 4\n.globl twSwitchFiber\n"                     \
  ".hidden twSwitchFiber\ntwSwitchFiber:\n"

#if defined(__x86_64__)
// Six registers, the address to resume at, and the place of that one's caller.
enum { kFrameWords = 8, kResumeWord = 6 };
__asm__(TW_BEGIN_SWITCH ".irp r,rbx,rbp,r12,r13,r14,r15\npush %\\r\n.endr\n"
                        "mov %rsp, (%rdi)\n"
                        "mov %rsi, %rsp\n"
                        ".irp r,r15,r14,r13,r12,rbp,rbx\npop %\\r\n.endr\n"
                        "ret\n.popsection");
#elif defined(__aarch64__)
enum { kFrameWords = 20, kResumeWord = 11 };
#define TW_EACH_PAIR(op)                                                       \
  op " x19, x20, [sp]\n" op " x21, x22, [sp, 16]\n" op                         \
     " x23, x24, [sp, 32]\n" op " x25, x26, [sp, 48]\n" op                     \
     " x27, x28, [sp, 64]\n" op " x29, x30, [sp, 80]\n" op                     \
     " d8, d9, [sp, 96]\n" op " d10, d11, [sp, 112]\n" op                      \
     " d12, d13, [sp, 128]\n" op " d14, d15, [sp, 144]\n"
// clang-format off
__asm__(TW_BEGIN_SWITCH "sub sp, sp, 160\n"
        TW_EACH_PAIR("stp")
        "mov x2, sp\nstr x2, [x0]\nmov sp, x1\n"
        TW_EACH_PAIR("ldp")
        "add sp, sp, 160\nret\n.popsection");
// clang-format on
#else
#error "the emulator needs an x86-64 or AArch64 host"
#endif

/// The stack pointer of a new fiber whose stack ends at `top`, a multiple
/// of 16. `start` must not return.
static inline void *makeFiber(void *top, void (*start)(void)) {
  void (**frame)(void) = (void (**)(void))top - kFrameWords;
  frame[kResumeWord] = start;
  return frame;
}

#endif // TILEWELD_LIB_TARGET_GPU_EMBEDDED_FIBER_H
