/* See arch/side_call.h. */

#define SAVE_AREA 160 /* that each caller lends, with room for rN at 8 * N */

    .text
    .p2align 4
    .globl  side_call
    .hidden side_call
    .type   side_call, @function
side_call:
    .cfi_startproc
    stmg    %r11, %r15, 88(%r15)
    .cfi_offset %r11, 88 - SAVE_AREA
    .cfi_offset %r14, 112 - SAVE_AREA
    .cfi_offset %r15, 120 - SAVE_AREA
    lgr     %r11, %r15
    .cfi_def_cfa_register %r11
    lay     %r15, -SAVE_AREA(%r4)
    stg     %r11, 0(%r15)
    lgr     %r1, %r2
    lgr     %r2, %r3
    basr    %r14, %r1
    lmg     %r11, %r15, 88(%r11)
    .cfi_def_cfa_register %r15
    .cfi_restore %r11
    .cfi_restore %r14
    .cfi_restore %r15
    br      %r14
    .cfi_endproc
    .size   side_call, . - side_call

    .section .note.GNU-stack, "", @progbits
