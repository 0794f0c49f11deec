/* The hooks that compilers call, and the rest of arch/hooks.h. */

    .arch_extension sve

.macro function name
    .text
    .p2align 4
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
    bti c
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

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

/* The trampoline has pushed x16 and x30, and has the function's address in x16. It has no unwind
 * information, so this frame poses as the function's own. */
#define PUSHED 16
#define FRAME  176
    .hidden hook_patched_entry
function hook_patched_entry
    .cfi_def_cfa_offset PUSHED
    .cfi_offset x30, -8
    stp x29, x30, [sp, -FRAME]!
    .cfi_def_cfa_offset PUSHED + FRAME
    .cfi_offset x29, -(PUSHED + FRAME)
    general_registers stp
    mrs x0, nzcv
    str x0, [sp, 160]
    adrp x1, sve_state
    ldr w0, [x1, :lo12:sve_state]
    cbnz w0, 1f
    mrs x0, id_aa64pfr0_el1 /* once only: the kernel answers */
    tst x0, 0xf << 32
    mov w0, 1
    cinc w0, w0, ne
    str w0, [x1, :lo12:sve_state]
1:  mov x0, x16
    ldr x1, [sp, FRAME + 8]
    add x2, sp, FRAME + PUSHED
    mov x3, x29
    bl agent_enter_patched
    ldr x0, [sp, 160]
    msr nzcv, x0
    general_registers ldp
    ldp x29, x30, [sp], FRAME
    .cfi_def_cfa_offset PUSHED
    .cfi_restore x29
    ret
end hook_patched_entry

/* Only at a patched entry can scalable vectors be live, so only that looks whether there are any:
 * 0 until then, 1 if not, and 2 if so. */
    .lcomm sve_state, 4

.macro unless_sve label
    adrp x9, sve_state
    ldr w9, [x9, :lo12:sve_state]
    tbz w9, 1, \label
.endm

#define LOW_NUMBERS  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define HIGH_NUMBERS 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

/* The 16 predicates take the room of two vectors. */
.macro scalable_registers operation
    .irp n, LOW_NUMBERS
    \operation p\n, [sp, \n, mul vl]
    .endr
    .irp n, LOW_NUMBERS, HIGH_NUMBERS
    \operation z\n, [sp, \n + 2, mul vl]
    .endr
.endm

.macro save_scalable
    addvl sp, sp, -32
    addvl sp, sp, -2
    scalable_registers str
.endm

.macro vector_registers operation
    .irp n, LOW_NUMBERS, HIGH_NUMBERS
    \operation q\n, [sp, 16 * \n]
    .endr
.endm

.macro open_frame
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    .cfi_def_cfa_register x29
.endm

.macro close_frame
    mov sp, x29
    ldp x29, x30, [sp], 32
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
.endm

    .hidden hook_call_preserving
function hook_call_preserving
    open_frame
    mrs x3, fpsr
    str x3, [x29, 16]
    and sp, x2, -16
    mov x3, x0
    mov x0, x1
    unless_sve 1f
    save_scalable
    blr x3
    scalable_registers ldr
    b 2f
1:  sub sp, sp, 16 * 32
    vector_registers str
    blr x3
    vector_registers ldr
2:  ldr x3, [x29, 16]
    msr fpsr, x3
    close_frame
    ret
end hook_call_preserving

/* The kernel zeroes the predicates, and all but the first 16 bytes of each vector. */
    .hidden hook_system_call
function hook_system_call
    mov x8, x0
    mov x0, x1
    mov x1, x2
    mov x2, x3
    mov x3, x4
    unless_sve 1f
    open_frame
    save_scalable
    svc 0
    scalable_registers ldr
    close_frame
    ret
1:  svc 0
    ret
end hook_system_call

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl hook_arch
    .hidden hook_arch
hook_arch:
    .quad arch_aarch64

#include "arch/aarch64/notes.inc"
