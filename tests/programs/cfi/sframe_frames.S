/* Frames of each kind that SFrame can say, and one that it cannot before version 3. */
    .text
    .globl  framed, large, realigned
    .type   framed, @function
framed:
    .cfi_startproc
    push    %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -16
    mov     %rsp, %rbp
    .cfi_def_cfa_register %rbp
    call    getpid@PLT
    call    getppid@PLT
    pop     %rbp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
    .size   framed, . - framed

    .type   large, @function
large:
    .cfi_startproc
    sub     $70000, %rsp
    .cfi_adjust_cfa_offset 70000
    .skip   300, 0x90
    add     $70000, %rsp
    .cfi_adjust_cfa_offset -70000
    ret
    .cfi_endproc
    .size   large, . - large

    .type   realigned, @function
realigned:
    .cfi_startproc
    push    %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbx, -16
    mov     %rsp, %rbx
    .cfi_def_cfa_register %rbx
    and     $-64, %rsp
    mov     %rbx, %rsp
    .cfi_def_cfa_register %rsp
    pop     %rbx
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc
    .size   realigned, . - realigned

    .section .note.GNU-stack, "", @progbits
