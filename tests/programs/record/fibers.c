/* Works on a stack of its own making, which begins in the way that the argument names. For x86-64.
 */
#include <stdlib.h>
#include <string.h>

#include "../burn.h"

__asm__(".text; .type trampoline, @function; trampoline: call *%rdi; ud2;"
        ".size trampoline, . - trampoline;"
        ".type finish, @function; finish: ud2; .size finish, . - finish;"
        ".type marked, @function; marked: .cfi_startproc; .cfi_undefined %rip; push %rax;"
        "pop %rax; call *%rdi; jmp finish; .cfi_endproc; .size marked, . - marked");
void trampoline(void), finish(void), marked(void);

static NOINLINE void fiber(void)
{
    burn(200);
    exit(0);
}

int main(int argc, char **argv)
{
    static _Alignas(16) void *stack[4096];
    const char *start = argv[argc - 1];
    void **top = &stack[4000];
    void (*first)(void) = strcmp(start, "marked") == 0 ? marked : trampoline;
    if (strcmp(start, "zero") == 0 || strcmp(start, "planted") == 0) {
        *--top = strcmp(start, "planted") == 0 ? (void *)finish : NULL;
        first = fiber;
    }
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(top), "r"(first), "D"(fiber) : "memory");
}
