/* The ways in which a hook calls other code and the kernel: see arch/hooks.h. */

#include "arch/x86_64/hook_macros.inc"

/* x87, SSE, AVX and AVX-512. Their state ends within 2,688 bytes. */
#define STATE_MASK   0xe7
#define STATE_ROOM   4096
#define XSAVE_HEADER 512
#define HAS_XSAVE    (1 << 27)

    .hidden hook_call_preserving
function hook_call_preserving
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rbx
    .cfi_offset %rbx, -24
    sub $STATE_ROOM, %rdx
    and $-64, %rdx
    mov %rdx, %rsp
    mov %rdi, %r8
    mov %rsi, %rdi
    mov features(%rip), %ecx
    test %ecx, %ecx
    jnz 1f
    mov $1, %eax
    cpuid /* once only: a hypervisor makes it very slow */
    mov %ecx, features(%rip)
1:  test $HAS_XSAVE, %ecx
    jz 2f
    xor %edx, %edx
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    mov %rdx, XSAVE_HEADER + \offset(%rsp)
    .endr
    mov $STATE_MASK, %eax
    xsave64 (%rsp)
    call *%r8
    xor %edx, %edx
    mov $STATE_MASK, %eax
    xrstor64 (%rsp)
    jmp 3f
2:  fxsave64 (%rsp)
    call *%r8
    fxrstor64 (%rsp)
3:  mov -8(%rbp), %rbx
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbx
    .cfi_restore %rbp
    ret
end hook_call_preserving

    .hidden hook_system_call
function hook_system_call
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    syscall
    ret
end hook_system_call

    .lcomm features, 4

    .section .note.GNU-stack, "", @progbits
