/* For first.c. */
.macro function name
    .text
    .p2align 3
    .type \name, %function
\name:
    .cfi_startproc
.endm

/* Also lists it, unless it is only a helper. */
.macro end name, is_listed=1
    .cfi_endproc
    .size \name, . - \name
    .if \is_listed
    .data
    .quad \name
    .endif
.endm

    .section .note.GNU-stack, "", %progbits
    .data 1
    .quad 0
    .data
    .p2align 3
hundred:
    .quad 100
    .globl functions
functions:
