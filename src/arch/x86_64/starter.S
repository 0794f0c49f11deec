/* The entry point; see arch/starter.h. */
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

    .section .note.GNU-stack, "", @progbits
