/* The entry point; see arch/starter.h. */
#include "arch/starter.h"

    .text
    .globl  _start
    .type   _start, %function
_start:
    .cfi_startproc
    .cfi_undefined x30
    bti     c
    sub     sp, sp, STARTER_ADDED_WORDS * 8
    mov     x0, sp
    bl      starter_main
    mov     x16, x0
    mov     x0, 0 /* no function to run at exit */
    br      x16
    .cfi_endproc
    .size   _start, . - _start

#include "arch/aarch64/notes.inc"
