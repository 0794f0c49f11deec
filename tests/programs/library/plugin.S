/* void relay(void (*callback)(void *return_address))
 *
 * Its builds differ only in FRAME, 24 or 40, so one's row fits the other's addresses. With the wrong
 * row, a walk finds a believable return address. NO_CFI leaves the rows out. LOW_CFA leaves the
 * frame out of the CFA, so that the return address seems to lie in the caller's. */
#ifdef NO_CFI
#define CFI(...)
#else
#define CFI(...) __VA_ARGS__
#endif

    .text
    .globl  relay
    .type   relay, @function
relay:
    CFI(.cfi_startproc)
    mov     %rdi, %rax
    mov     (%rsp), %rdi
    sub     $FRAME, %rsp
#ifdef LOW_CFA
    .cfi_offset %rip, FRAME - 8
#else
    CFI(.cfi_adjust_cfa_offset FRAME)
#endif
    lea     1f(%rip), %rcx
    mov     %rcx, (FRAME - 16)(%rsp)
    call    *%rax
1:  add     $FRAME, %rsp
    CFI(.cfi_def_cfa_offset 8)
    CFI(.cfi_restore %rip)
    ret
    CFI(.cfi_endproc)
    .size   relay, . - relay

    .section .note.GNU-stack, "", @progbits
