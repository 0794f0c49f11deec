/* Code whose unwind rules lead to something that passes for a caller or a root, and code whose true
 * callers look false. For x86-64. The argument chooses a scene. */
#include <string.h>

#define NOINLINE __attribute__((noinline))

#define FUNCTION(name, code)                                                                       \
    void name(void);                                                                               \
    __asm__(".text; .type " #name ", @function; " #name ": .cfi_startproc;" code                   \
            "; .cfi_endproc; .size " #name ", . - " #name)

static volatile int sink;

/* Their CFI leaves out the `sub`. Inference cannot tell the depth of the second one's stack. */
FUNCTION(forgetful, "sub $16, %rsp; nop; nop; add $16, %rsp; ret");
FUNCTION(opaque, "mov sixteen(%rip), %rax; sub %rax, %rsp; nop; nop; add %rax, %rsp; ret");
FUNCTION(opaque_zero, "mov sixteen(%rip), %rax; sub %rax, %rsp; movq $0, (%rsp); nop; nop;"
                      "add %rax, %rsp; ret");
long sixteen = 16;

/* One rule covers a function and the subroutine inside it. */
FUNCTION(with_subroutine, "push $0; .cfi_def_cfa_offset 16; call 1f; pop %rax;"
                          ".cfi_def_cfa_offset 8; ret; .cfi_def_cfa_offset 16; 1: inc %eax; ret");

/* Each gets to the next without a call. */
FUNCTION(jumps, "jmp falls");
FUNCTION(falls, "nop");
FUNCTION(shares_tail, "nop; jmp 2f");
FUNCTION(has_tail, "nop; 2: lea returns_into(%rip), %rax; push %rax; .cfi_def_cfa_offset 16; ret");
FUNCTION(returns_into, "nop; nop; ret");

/* These claim to have no caller. */
FUNCTION(false_root, ".cfi_undefined %rip; push %rbx; call jumps; pop %rbx; ret");
FUNCTION(opaque_root, "mov sixteen(%rip), %rax; sub %rax, %rsp; .cfi_undefined %rip; nop; nop;"
                      "add %rax, %rsp; ret");

static NOINLINE void inner(void)
{
    sink++;
}

static NOINLINE void outer(void)
{
    inner();
    sink++;
}

int main(int argc, char **argv)
{
    const char *scene = argv[argc - 1];
    if (strcmp(scene, "stale") == 0) {
        outer();
        forgetful();
    } else if (strcmp(scene, "opaque") == 0) {
        outer();
        opaque();
        opaque_zero();
        opaque_root();
    } else if (strcmp(scene, "false-root") == 0) {
        false_root();
    } else if (strcmp(scene, "subroutine") == 0) {
        with_subroutine();
    } else {
        jumps();
    }
    return 0;
}
