#include "../first_instructions.inc"

function plain
    add x0, x0, 100
    ret
end plain

function tail_call
    b plain
end tail_call

function page_address
    adrp x1, hundred
    ldr x1, [x1, :lo12:hundred]
    add x0, x0, x1
    ret
end page_address

function near_address
    adr x1, hundred
    ldr x1, [x1]
    add x0, x0, x1
    ret
end near_address

function literal
    ldrsw x1, hundred
    add x0, x0, x1
    ret
end literal

function branch_on_zero
    cbz x0, 1f
    mov x0, 105
    ret
1:  mov x0, 100
    ret
end branch_on_zero

function branch_on_bit
    tbnz x0, 2, 1f
    mov x0, 100
    ret
1:  mov x0, 105
    ret
end branch_on_bit

/* The flags, a register that calls may change, and the return address go around the usual way. */
function private_convention
    mov x16, x30
    .cfi_register x30, x16
    mov x9, 100
    cmp x0, 0
    bl calls_at_once
end private_convention

function calls_at_once
    bl branch_on_flags
    .cfi_register x30, x16
    ret x16
end calls_at_once, 0

function branch_on_flags
    b.eq 1f
    add x9, x9, 5
1:  mov x0, x9
    ret
end branch_on_flags, 0

function loop_to_start
    add x0, x0, 10
    cmp x0, 100
    b.lt loop_to_start
    ret
end loop_to_start
