/* See arch/side_call.h. */
#include <cet.h>

    .text
    .p2align 4
    .globl  side_call
    .hidden side_call
    .type   side_call, @function
side_call:
    .cfi_startproc
    push    %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov     %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov     %rdx, %rsp
    xchg    %rsi, %rdi
    call    *%rsi
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
    .cfi_endproc
    .size   side_call, . - side_call

    .section .note.GNU-stack, "", @progbits
