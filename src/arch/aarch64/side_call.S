/* See arch/side_call.h. */

    .text
    .p2align 4
    .globl  side_call
    .hidden side_call
    .type   side_call, %function
side_call:
    .cfi_startproc
    bti     c
    stp     x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov     x29, sp
    .cfi_def_cfa_register x29
    mov     sp, x2
    mov     x2, x0
    mov     x0, x1
    blr     x2
    mov     sp, x29
    ldp     x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size   side_call, . - side_call

#include "arch/aarch64/notes.inc"
