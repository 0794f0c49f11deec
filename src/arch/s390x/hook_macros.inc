    .machine z13

#define SAVE_AREA 160 /* that each caller lends, with room for rN at 8 * N */

.macro function name
    .text
    .p2align 4
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm
