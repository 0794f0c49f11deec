/* See arch/starter.h. */
#include <cet.h>

    .text
    .globl  starter_call
    .type   starter_call, @function
starter_call:
    .cfi_startproc
    mov     %rcx, %r10
    mov     8(%rsp), %rax
    syscall
    ret
    .cfi_endproc
    .size   starter_call, . - starter_call

    .section .note.GNU-stack, "", @progbits
