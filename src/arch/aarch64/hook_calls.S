/* The ways in which a hook calls other code and the kernel: see arch/hooks.h. */

#include "arch/aarch64/hook_macros.inc"

    .arch_extension sve

/* Only at a patched entry can scalable vectors be live, so only that looks whether there are any:
 * 0 until then, 1 if not, and 2 if so. */
    .bss
    .p2align 2
    .globl hook_sve_state
    .hidden hook_sve_state
hook_sve_state:
    .zero 4

.macro unless_sve label
    adrp x9, hook_sve_state
    ldr w9, [x9, :lo12:hook_sve_state]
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

#include "arch/aarch64/notes.inc"
