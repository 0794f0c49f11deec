/* backstay_walk: see arch/live.h. */
#include <cet.h>

/* A struct registers, which also aligns the stack. */
#define FRAME         280
#define PC            0(%rsp)
#define KNOWN         8(%rsp)
#define VALUE(number) (16 + 8 * number)(%rsp)

    .text
    .p2align 4
    .globl  backstay_walk
    .type   backstay_walk, @function
    .hidden walk_from_caller
backstay_walk:
    .cfi_startproc
    _CET_ENDBR
    mov     (%rsp), %rax
    lea     8(%rsp), %r8
    sub     $FRAME, %rsp
    .cfi_adjust_cfa_offset FRAME
    mov     %rax, PC
    mov     %rbx, VALUE(3)
    mov     %rbp, VALUE(6)
    mov     %r8, VALUE(7)
    mov     %r12, VALUE(12)
    mov     %r13, VALUE(13)
    mov     %r14, VALUE(14)
    mov     %r15, VALUE(15)
    movq    $(1 << 3 | 1 << 6 | 1 << 7 | 0xf << 12), KNOWN
    mov     %rsp, %r8
    call    walk_from_caller
    add     $FRAME, %rsp
    .cfi_adjust_cfa_offset -FRAME
    ret
    .cfi_endproc
    .size   backstay_walk, . - backstay_walk

    .section .note.GNU-stack, "", @progbits
