/* void relay(void (*callback)(void *return_address))
 *
 * Its builds differ only in FRAME, 24 or 40, so one's row fits the other's addresses. With the wrong
 * row, a walk finds a believable return address. NO_CFI leaves the rows out. */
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
    CFI(.cfi_adjust_cfa_offset FRAME)
    lea     1f(%rip), %rcx
    mov     %rcx, (FRAME - 16)(%rsp)
    call    *%rax
1:  add     $FRAME, %rsp
    CFI(.cfi_adjust_cfa_offset -FRAME)
    ret
    CFI(.cfi_endproc)
    .size   relay, . - relay

    .section .note.GNU-stack, "", @progbits
