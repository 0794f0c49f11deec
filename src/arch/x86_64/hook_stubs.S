/* The hooks that compilers and trampolines call. */

#define RED_ZONE 128

#include "arch/x86_64/hook_macros.inc"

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

/* The trampoline has stepped over the red zone and pushed an address, which these take off again.
 * It has no unwind information, so their frame poses as the function's own. */
#define PATCHED_CFA (16 + RED_ZONE + 8)
.macro patch_hook name, handler
    .hidden \name
function \name
    .cfi_def_cfa_offset PATCHED_CFA
    save_registers PATCHED_CFA
    mov 16(%rbp), %rdi
    mov PATCHED_CFA(%rbp), %rsi
    lea PATCHED_CFA + 8(%rbp), %rdx
    mov (%rbp), %rcx
    call \handler
    restore_registers PATCHED_CFA
    ret $8
end \name
.endm

patch_hook hook_patched_entry, agent_enter_patched
patch_hook hook_timed_entry, agent_enter_timed
patch_hook hook_timed_exit, agent_leave_timed

/* This one is in the middle of a function, and poses as a callee that returns to the address. */
#define LANDING_CFA (16 + RED_ZONE)
    .hidden hook_landing
function hook_landing
    .cfi_def_cfa_offset LANDING_CFA
    .cfi_offset %rip, -(RED_ZONE + 8)
    save_registers LANDING_CFA
    mov 16(%rbp), %rdi
    lea LANDING_CFA + 8(%rbp), %rsi
    mov (%rbp), %rdx
    call agent_land
    restore_registers LANDING_CFA
    ret $8
end hook_landing

.macro call_as_trampoline hook, word
    lea -RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset RED_ZONE
    push \word
    .cfi_adjust_cfa_offset 8
    call \hook
    .cfi_adjust_cfa_offset -8
    lea RED_ZONE(%rsp), %rsp
    .cfi_adjust_cfa_offset -RED_ZONE
.endm

    .hidden hook_timed_copy
function hook_timed_copy
    lea hook_timed_copy(%rip), %rax
    call_as_trampoline hook_timed_entry, %rax
    mov (%rsi), %eax
    mov %eax, (%rdi)
    call_as_trampoline hook_timed_exit, $0
    ret
end hook_timed_copy

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl hook_patches
    .hidden hook_patches
hook_patches:
    .quad hook_patched_entry, hook_timed_entry, hook_timed_exit, hook_landing, hook_timed_copy

    .section .note.GNU-stack, "", @progbits
