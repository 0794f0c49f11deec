/* backstay_walk: see arch/live.h. */

/* The save area that a callee may use, and then a struct registers. */
#define FRAME         440
#define PC            160(%r15)
#define KNOWN         168(%r15)
#define VALUE(number) (176 + 8 * number)(%r15)

    .text
    .p2align 4
    .globl  backstay_walk
    .type   backstay_walk, @function
    .hidden walk_from_caller
backstay_walk:
    .cfi_startproc
    stmg    %r6, %r15, 48(%r15)
    .cfi_offset %r6, -112
    .cfi_offset %r14, -48
    lgr     %r1, %r15
    lay     %r15, -FRAME(%r15)
    .cfi_adjust_cfa_offset FRAME
    stg     %r1, 0(%r15)
    stg     %r14, PC
    stmg    %r6, %r13, VALUE(6)
    stg     %r1, VALUE(15)
    std     %f8, VALUE(24)
    std     %f10, VALUE(25)
    std     %f12, VALUE(26)
    std     %f14, VALUE(27)
    std     %f9, VALUE(28)
    std     %f11, VALUE(29)
    std     %f13, VALUE(30)
    std     %f15, VALUE(31)
    llilf   %r1, 0xff << 6 | 1 << 15 | 0xff << 24
    stg     %r1, KNOWN
    la      %r6, PC
    brasl   %r14, walk_from_caller
    lmg     %r6, %r15, FRAME + 48(%r15)
    .cfi_adjust_cfa_offset -FRAME
    .cfi_restore %r6
    .cfi_restore %r14
    br      %r14
    .cfi_endproc
    .size   backstay_walk, . - backstay_walk

    .section .note.GNU-stack, "", @progbits
