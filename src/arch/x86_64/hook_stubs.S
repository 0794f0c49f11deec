/* The hooks that compilers call, and the rest of arch/hooks.h. */

#define RED_ZONE 128

.macro function name
    .text
    .p2align 4
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    endbr64
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Saves the flags and what a C function may change, and aligns the stack. Afterwards %rbp points at
 * its own old value, under the stub's return address. lahf and sahf are much faster than popf. */
.macro save_registers cfa_offset
    push %rbp
    .cfi_def_cfa_offset \cfa_offset + 8
    .cfi_offset %rbp, -(\cfa_offset + 8)
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push %\register
    .endr
    lahf
    seto %al
    push %rax
    and $-16, %rsp
.endm

.macro restore_registers cfa_offset
    lea -80(%rbp), %rsp
    pop %rax
    add $127, %al
    sahf
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
    pop %rbp
    .cfi_def_cfa %rsp, \cfa_offset
    .cfi_restore %rbp
.endm

/* These two are called as C functions are. */
.macro c_hook name, handler
function \name
    mov (%rsp), %rdx
    lea 8(%rsp), %rcx
    mov %rbp, %r8
    jmp \handler
end \name
.endm

c_hook __cyg_profile_func_enter, agent_enter
c_hook __cyg_profile_func_exit, agent_leave

/* -pg, and clang's -finstrument-function-entry-bare. */
function mcount
    save_registers 8
    mov 8(%rbp), %rdi
    lea 16(%rbp), %rsi
    mov (%rbp), %rdx
    call agent_enter_after_prologue
    restore_registers 8
    ret
end mcount
    .globl _mcount, __cyg_profile_func_enter_bare
    .set _mcount, mcount
    .set __cyg_profile_func_enter_bare, mcount

function __fentry__
    save_registers 8
    mov 8(%rbp), %rdi
    mov 16(%rbp), %rsi
    lea 24(%rbp), %rdx
    mov (%rbp), %rcx
    call agent_enter_before_prologue
    restore_registers 8
    ret
end __fentry__

/* The trampoline has stepped over the red zone and pushed the function's address, which this takes
 * off again. It has no unwind information, so this frame poses as the function's own. */
#define PATCHED_CFA (16 + RED_ZONE + 8)
    .hidden hook_patched_entry
function hook_patched_entry
    .cfi_def_cfa_offset PATCHED_CFA
    save_registers PATCHED_CFA
    mov 16(%rbp), %rdi
    mov PATCHED_CFA(%rbp), %rsi
    lea PATCHED_CFA + 8(%rbp), %rdx
    mov (%rbp), %rcx
    call agent_enter_patched
    restore_registers PATCHED_CFA
    ret $8
end hook_patched_entry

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

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl hook_arch
    .hidden hook_arch
hook_arch:
    .quad arch_x86_64

    .lcomm features, 4

    .section .note.GNU-stack, "", @progbits
