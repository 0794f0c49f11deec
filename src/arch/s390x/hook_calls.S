/* The ways in which a hook calls other code and the kernel: see arch/hooks.h. */

#include "arch/s390x/hook_macros.inc"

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

    .bss
    .p2align 3
capabilities:
    .zero 8

    .section .note.GNU-stack, "", @progbits
