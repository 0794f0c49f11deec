/* The hooks that compilers and trampolines call. */

#define RED_ZONE 128

#include "arch/x86_64/hook_counting.inc"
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

/* The next two are called as C functions are. */
.macro jump_to_handler handler
    mov (%rsp), %rdx
    lea 8(%rsp), %rcx
    mov %rbp, %r8
    jmp \handler
.endm

function __cyg_profile_func_enter
    cmpl $0, agent + AGENT_AT_MODE(%rip)
    je 1f
9:  jump_to_handler agent_enter
1:  cmpb $0, agent + AGENT_AT_HAS_UNLOADED(%rip)
    jne 9b
    require_joined %ecx, 9b
    mov (%rsp), %r10
    dec %r10
    find_own_slot 9b
    mov %rcx, %r11
    dec %rsi
    find_site %rsi, 8f
    mov %rdx, %r9
    cmp $SITE_PLAIN_BY_SP, %eax
    jne 3f
2:  movslq SITE_AT_CFA_OFFSET(%rcx), %rax
    add %r9, %rax
    mov %rax, %r9
    load_recent_block %r8
    find_mark %rdx, %r8, 8f
    cmpl $0, MARK_AT_NODE(%rdx)
    jne 8f
    find_mark %r9, %r8, 8f
    find_parent 8f
    count_and_mark %r10d, 8f
    ret
    /* The caller goes by its frame pointer, which the function has saved. */
3:  cmp $SITE_PLAIN_BY_FP, %eax
    jne 8f
    cmpb $SITE_FP_BY_CFA, SITE_AT_FP_BASE(%r11)
    jne 8f
    movswq SITE_AT_FP_OFFSET(%r11), %r9
    mov 8(%rdx, %r9), %r9
    sub $8, %r9
    cmp %rdx, %r9
    jae 2b
8:  inc %rsi
    jmp 9b
end __cyg_profile_func_enter

function __cyg_profile_func_exit
    cmpl $0, agent + AGENT_AT_MODE(%rip)
    je 1f
9:  jump_to_handler agent_leave
1:  require_joined %ecx, 9b
    mov %rsp, %rdx
    mov (%rsp), %r10
    cmp %rsi, %r10
    je 2f /* it was reached by a tail call */
    dec %r10
    find_own_slot 9b
2:  load_recent_block %r8
    find_mark %rdx, %r8, 9b
    mov MARK_AT_NODE(%rdx), %eax
    shl $NODE_SIZE_BITS, %rax
    add agent + AGENT_AT_NODES(%rip), %rax
    cmp %rdi, NODE_AT_FUNCTION(%rax)
    jne 9b
    testb $NODE_INLINED, NODE_AT_TRAITS(%rax)
    jnz 9b
    movl $0, MARK_AT_NODE(%rdx)
    ret
end __cyg_profile_func_exit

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

patch_hook hook_timed_entry, agent_enter_timed
patch_hook hook_timed_exit, agent_leave_timed

/* For this one, the trampoline has pushed %rax instead, and has the function's address there. */
.macro scratch_registers is_saving
    .set offset, 0
    .irp register, rcx, rdx, rsi, rdi, r8, r9
    .set offset, offset - 8
    .if \is_saving
    mov %\register, offset(%rsp)
    .else
    mov offset(%rsp), %\register
    .endif
    .endr
.endm

#define SAVED_FLAGS -56(%rsp)
.macro restore_flags
    mov SAVED_FLAGS, %rax
    add $127, %al
    sahf
.endm

    .hidden hook_patched_entry
function hook_patched_entry
    .cfi_def_cfa_offset PATCHED_CFA
    scratch_registers 1
    mov %rax, %rdi
    lahf
    seto %al
    mov %rax, SAVED_FLAGS
    cmpb $0, agent + AGENT_AT_HAS_UNLOADED(%rip)
    jne 9f
    require_joined %ecx, 9f
    lea PATCHED_CFA - 8(%rsp), %rdx
    mov (%rdx), %rsi
    dec %rsi
    find_site %rsi, 9f
    mov %rdx, %r9
    cmp $SITE_PLAIN_BY_SP, %eax
    jne 3f
2:  movslq SITE_AT_CFA_OFFSET(%rcx), %rax
    add %r9, %rax
    mov %rax, %r9
    load_recent_block %r8
    find_mark %rdx, %r8, 9f
    find_mark %r9, %r8, 9f
    find_parent 9f
    count_and_mark $0, 9f
    restore_flags
    scratch_registers 0
    ret
3:  cmp $SITE_PLAIN_BY_FP, %eax
    jne 9f
    lea -8(%rbp), %r9
    cmp %rdx, %r9
    jae 2b
9:  restore_flags
    mov %rdi, %rax
    scratch_registers 0
    save_registers PATCHED_CFA
    mov -8(%rbp), %rdi
    mov PATCHED_CFA(%rbp), %rsi
    lea PATCHED_CFA + 8(%rbp), %rdx
    mov (%rbp), %rcx
    call agent_enter_patched
    restore_registers PATCHED_CFA
    ret
end hook_patched_entry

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
