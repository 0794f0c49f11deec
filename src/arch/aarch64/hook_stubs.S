/* The hooks that compilers and trampolines call. */

#include "arch/aarch64/hook_macros.inc"

/* Compilers call all their hooks as C functions, after the prologue. */
.macro c_hook name, handler, hook_return, sp, fp
function \name
    mov \hook_return, x30
    mov \sp, sp
    mov \fp, x29
    b \handler
end \name
.endm

c_hook __cyg_profile_func_enter, agent_enter, x2, x3, x4
c_hook __cyg_profile_func_exit, agent_leave, x2, x3, x4

/* -pg, and clang's -finstrument-function-entry-bare. */
c_hook _mcount, agent_enter_after_prologue, x0, x1, x2
    .globl mcount, __cyg_profile_func_enter_bare
    .set mcount, _mcount
    .set __cyg_profile_func_enter_bare, _mcount

.macro general_registers operation
    \operation x0, x1, [sp, 16]
    \operation x2, x3, [sp, 32]
    \operation x4, x5, [sp, 48]
    \operation x6, x7, [sp, 64]
    \operation x8, x9, [sp, 80]
    \operation x10, x11, [sp, 96]
    \operation x12, x13, [sp, 112]
    \operation x14, x15, [sp, 128]
    \operation x17, x18, [sp, 144]
.endm

/* The trampoline has pushed x16 and x30, and has the handler's first argument in x16. */
#define PUSHED 16
#define FRAME  176
.macro save_registers
    stp x29, x30, [sp, -FRAME]!
    .cfi_def_cfa_offset PUSHED + FRAME
    .cfi_offset x29, -(PUSHED + FRAME)
    general_registers stp
    mrs x0, nzcv
    stp x0, x16, [sp, 160]
    adrp x1, hook_sve_state
    ldr w0, [x1, :lo12:hook_sve_state]
    cbnz w0, 1f
    mrs x0, id_aa64pfr0_el1 /* once only: the kernel answers */
    tst x0, 0xf << 32
    mov w0, 1
    cinc w0, w0, ne
    str w0, [x1, :lo12:hook_sve_state]
1:
.endm

.macro restore_registers
    ldp x0, x16, [sp, 160]
    msr nzcv, x0
    general_registers ldp
    ldp x29, x30, [sp], FRAME
    .cfi_def_cfa_offset PUSHED
    .cfi_restore x29
.endm

/* A trampoline has no unwind information, so these frames pose as the function's own. A return or a
 * jump that authenticates its target leaves that signed: xpaclri strips it. */
.macro patch_hook name, handler
    .hidden \name
function \name
    .cfi_def_cfa_offset PUSHED
    .cfi_offset x30, -8
    save_registers
    mov x30, x16
    hint 7
    mov x0, x30
    ldr x30, [sp, FRAME + 8]
    hint 7
    mov x1, x30
    add x2, sp, FRAME + PUSHED
    mov x3, x29
    bl \handler
    restore_registers
    ret
end \name
.endm

patch_hook hook_patched_entry, agent_enter_patched
patch_hook hook_timed_entry, agent_enter_timed
patch_hook hook_timed_exit, agent_leave_timed

/* This one is in the middle of a function, and poses as a callee that returns to the address. */
    .hidden hook_landing
function hook_landing
    .cfi_def_cfa_offset PUSHED
    .cfi_register x30, x16
    save_registers
    .cfi_offset x30, -(PUSHED + 8)
    mov x0, x16
    add x1, sp, FRAME + PUSHED
    mov x2, x29
    bl agent_land
    restore_registers
    .cfi_register x30, x16
    ret
end hook_landing

.macro call_as_trampoline hook, argument:vararg
    stp x16, x30, [sp, -PUSHED]!
    .cfi_def_cfa_offset PUSHED
    .cfi_offset x30, -8
    \argument
    bl \hook
    ldp x16, x30, [sp], PUSHED
    .cfi_def_cfa_offset 0
    .cfi_restore x30
.endm

    .hidden hook_timed_copy
function hook_timed_copy
    call_as_trampoline hook_timed_entry, adr x16, hook_timed_copy
    ldr w2, [x1]
    str w2, [x0]
    call_as_trampoline hook_timed_exit, mov x16, xzr
    ret
end hook_timed_copy

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl hook_patches
    .hidden hook_patches
hook_patches:
    .quad hook_patched_entry, hook_timed_entry, hook_timed_exit, hook_landing, hook_timed_copy

#include "arch/aarch64/notes.inc"
