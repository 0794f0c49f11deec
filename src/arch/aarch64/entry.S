/* backstay_walk: see arch/live.h. */

/* A frame record, and then a struct registers. */
#define FRAME         304
#define PC            16
#define VALUE(number) (32 + 8 * number)

    .text
    .p2align 4
    .globl  backstay_walk
    .type   backstay_walk, %function
    .hidden walk_from_caller
backstay_walk:
    .cfi_startproc
    bti     c
    mov     x5, sp
    stp     x29, x30, [sp, -FRAME]!
    .cfi_def_cfa_offset FRAME
    .cfi_offset x29, -FRAME
    .cfi_offset x30, 8 - FRAME
    mov     w6, 0x7ff << 19 | 1 << 31 /* x19 to x29, and sp, are known */
    stp     x30, x6, [sp, PC]
    stp     x19, x20, [sp, VALUE(19)]
    stp     x21, x22, [sp, VALUE(21)]
    stp     x23, x24, [sp, VALUE(23)]
    stp     x25, x26, [sp, VALUE(25)]
    stp     x27, x28, [sp, VALUE(27)]
    str     x29, [sp, VALUE(29)]
    str     x5, [sp, VALUE(31)]
    mov     x29, sp
    add     x4, sp, PC
    bl      walk_from_caller
    ldp     x29, x30, [sp], FRAME
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .size   backstay_walk, . - backstay_walk

#include "arch/aarch64/notes.inc"
