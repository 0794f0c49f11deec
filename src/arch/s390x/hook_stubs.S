/* The hooks that compilers call, and the rest of arch/hooks.h. A struct hook_registers is passed by
 * its address. */

    .machine z13

#define SAVE_AREA 160 /* that each caller lends, with room for rN at 8 * N */

.macro function name
    .text
    .p2align 4
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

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

/* The trampoline has pushed r0 and r1, and has the function's address in r0. */
    .hidden hook_patched_entry
function hook_patched_entry
    .cfi_adjust_cfa_offset 16
    hook_beside_r14 agent_enter_patched, 16
    br %r1
end hook_patched_entry

#define AT_HWCAP  16
#define HWCAP_VX  2048
#define FLOATING  SAVE_AREA
#define VECTORS   (FLOATING + 8 * 8)
#define CONTROL   (VECTORS + 32 * 16)
#define SIDE_ROOM (CONTROL + 8)

/* f8 to f15 are the callee's to save. */
.macro floating_registers operation
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    \operation %f\n, FLOATING + 8 * \n(%r15)
    .endr
.endm

.macro vector_registers operation
    tmll %r8, HWCAP_VX
    jz 9f
    \operation %v0, %v15, VECTORS(%r15)
    \operation %v16, %v31, VECTORS + 16 * 16(%r15)
9:
.endm

/* The first call comes before anything is patched. Only arguments are live then, and those that are
 * vectors start at v24, which getauxval has no use for. */
    .hidden hook_call_preserving
function hook_call_preserving
    stmg %r6, %r15, 48(%r15)
    .irp n, 6, 7, 8, 11, 14
    .cfi_offset %r\n, 8 * \n - SAVE_AREA
    .endr
    lgr %r11, %r15
    .cfi_def_cfa_register %r11
    lgr %r6, %r2
    lgr %r7, %r3
    nill %r4, 0xfff8
    lay %r15, -SIDE_ROOM(%r4)
    stg %r11, 0(%r15)
    floating_registers std
    stfpc CONTROL(%r15)
    lgrl %r8, capabilities
    cgijne %r8, 0, 1f
    lghi %r2, AT_HWCAP
    brasl %r14, getauxval@plt
    lgr %r8, %r2
    stgrl %r8, capabilities
    floating_registers ld
1:  vector_registers vstm
    lgr %r2, %r7
    basr %r14, %r6
    floating_registers ld
    vector_registers vlm
    lfpc CONTROL(%r15)
    lmg %r6, %r15, 48(%r11)
    .cfi_def_cfa_register %r15
    br %r14
end hook_call_preserving

    .hidden hook_system_call
function hook_system_call
    lgr %r1, %r2
    lgr %r2, %r3
    lgr %r3, %r4
    lgr %r4, %r5
    lgr %r5, %r6
    svc 0
    br %r14
end hook_system_call

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl hook_arch
    .hidden hook_arch
hook_arch:
    .quad arch_s390x

    .bss
    .p2align 3
capabilities:
    .zero 8

    .section .note.GNU-stack, "", @progbits
