/* The least JIT: code with a frame pointer and no unwind table, which calls its argument. */
#ifndef TESTS_JIT_H
#define TESTS_JIT_H

#include <string.h>
#include <sys/mman.h>

#if defined(__x86_64__)
/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
#define JIT_CODE "\x55\x48\x89\xe5\xff\xd7\x5d\xc3"
#else
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
#define JIT_CODE "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x00\x00\x3f\xd6\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6"
#endif

union jit_function {
    char *code;
    void (*call)(void (*callback)(void));
};

static inline union jit_function jit_compile(void)
{
    char *code = mmap(NULL, sizeof JIT_CODE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, JIT_CODE, sizeof JIT_CODE);
    __builtin___clear_cache(code, code + sizeof JIT_CODE);
    return (union jit_function){code};
}

#endif
