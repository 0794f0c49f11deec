/* The hooks that compilers and trampolines call. A struct hook_registers is passed by its address. */

#include "arch/s390x/hook_macros.inc"

/* These are called as C functions are. Only one with variable arguments uses the room of r2. */
.macro c_hook name, handler, hook_return, registers
function \name
    stg %r15, 16(%r15)
    stg %r11, 24(%r15)
    lgr \hook_return, %r14
    la \registers, 16(%r15)
    jg \handler
end \name
.endm

c_hook __cyg_profile_func_enter, agent_enter, %r4, %r5
c_hook __cyg_profile_func_exit, agent_leave, %r4, %r5

/* Clang's -pg and -finstrument-function-entry-bare. */
c_hook mcount, agent_enter_after_prologue, %r2, %r3
    .globl __cyg_profile_func_enter_bare
    .set __cyg_profile_func_enter_bare, mcount

/* The others come before the prologue, keep every register and the condition code, and pose as the
 * function's own frame. Theirs has a struct hook_registers, r14 to r5, and the code. */
#define REGISTERS SAVE_AREA
#define SAVED_R14 (REGISTERS + 16)
#define CODE      (SAVED_R14 + 64)
#define FRAME     (CODE + 8)

/* `pushed` bytes lie between the stack pointer and the function's. */
.macro save_registers pushed=0
    lay %r15, -FRAME(%r15)
    .cfi_adjust_cfa_offset FRAME
    stmg %r14, %r5, SAVED_R14(%r15)
    ipm %r2
    st %r2, CODE(%r15)
    la %r2, FRAME + \pushed(%r15)
    stg %r2, 0(%r15)
    stg %r2, REGISTERS(%r15)
    stg %r11, REGISTERS + 8(%r15)
    la %r4, REGISTERS(%r15)
.endm

.macro restore_registers
    l %r2, CODE(%r15)
    spm %r2
    lmg %r14, %r5, SAVED_R14(%r15)
    la %r15, FRAME(%r15)
    .cfi_adjust_cfa_offset -FRAME
.endm

/* gcc's -pg has saved the function's return address. */
function _mcount
    .cfi_offset %r14, 8 - SAVE_AREA
    save_registers
    lgr %r2, %r14
    lg %r3, FRAME + 8(%r15)
    brasl %r14, agent_enter_before_prologue
    restore_registers
    br %r14
end _mcount

/* These two leave r14 to the function. The first argument of the handler is in r0. */
.macro hook_beside_r14 handler, pushed
    save_registers \pushed
    .cfi_offset %r14, SAVED_R14 - FRAME - \pushed - SAVE_AREA
    lgr %r2, %r0
    lgr %r3, %r14
    brasl %r14, \handler
    restore_registers
    .cfi_restore %r14
.endm

/* It returns to r0, through which nothing can branch. The way here may have changed r1 already. */
function __fentry__
    hook_beside_r14 agent_enter_before_prologue, 0
    lgr %r1, %r0
    br %r1
end __fentry__

/* The trampoline has pushed r0 and r1, and has the handler's first argument in r0. */
#define PUSHED 16
.macro patch_hook name, handler
    .hidden \name
function \name
    .cfi_adjust_cfa_offset PUSHED
    hook_beside_r14 \handler, PUSHED
    br %r1
end \name
.endm

patch_hook hook_patched_entry, agent_enter_patched
patch_hook hook_timed_entry, agent_enter_timed
patch_hook hook_timed_exit, agent_leave_timed

/* This one is in the middle of a function, and poses as a callee that returns to the address. */
    .hidden hook_landing
function hook_landing
    .cfi_adjust_cfa_offset PUSHED
    .cfi_register %r14, %r0
    save_registers PUSHED
    .cfi_offset %r14, SAVED_R14 + 16 - FRAME - PUSHED - SAVE_AREA
    lgr %r2, %r0
    lgr %r3, %r4
    brasl %r14, agent_land
    restore_registers
    .cfi_register %r14, %r0
    br %r1
end hook_landing

.macro call_as_trampoline hook
    lay %r15, -PUSHED(%r15)
    .cfi_adjust_cfa_offset PUSHED
    brasl %r1, \hook
    la %r15, PUSHED(%r15)
    .cfi_adjust_cfa_offset -PUSHED
.endm

    .hidden hook_timed_copy
function hook_timed_copy
    larl %r0, hook_timed_copy
    call_as_trampoline hook_timed_entry
    mvc 0(4, %r2), 0(%r3)
    lghi %r0, 0
    call_as_trampoline hook_timed_exit
    br %r14
end hook_timed_copy

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl hook_patches
    .hidden hook_patches
hook_patches:
    .quad hook_patched_entry, hook_timed_entry, hook_timed_exit, hook_landing, hook_timed_copy

    .section .note.GNU-stack, "", @progbits
