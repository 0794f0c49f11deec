#include <cet.h>

#include "arch/starter.h"

    .text
    .globl  _start
    .type   _start, @function
_start:
    .cfi_startproc
    .cfi_undefined %rip
    sub     $STARTER_ADDED_WORDS * 8, %rsp
    mov     %rsp, %rdi
    call    starter_main
    xor     %edx, %edx /* no function to run at exit */
    jmp     *%rax
    .cfi_endproc
    .size   _start, . - _start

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
