/* See arch/starter.h. */

    .text
    .globl  starter_call
    .type   starter_call, %function
starter_call:
    .cfi_startproc
    bti     c
    mov     x8, x6
    svc     0
    ret
    .cfi_endproc
    .size   starter_call, . - starter_call

#include "arch/aarch64/notes.inc"
