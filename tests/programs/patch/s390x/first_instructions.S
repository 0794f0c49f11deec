#include "../first_instructions.inc"

function plain
    aghi %r2, 100
    br %r14
end plain

function tail_call
    jg plain
end tail_call

function short_tail_call
    j plain
end short_tail_call

function address
    larl %r1, hundred
    ag %r2, 0(%r1)
    br %r14
end address

function relative_load
    lgrl %r1, hundred
    agr %r2, %r1
    br %r14
end relative_load

function relative_execute
    exrl %r0, 1f
    br %r14
1:  aghi %r2, 100
end relative_execute

function compare_and_branch
    cgije %r2, 0, 1f
    lghi %r2, 105
    br %r14
1:  lghi %r2, 100
    br %r14
end compare_and_branch

/* The condition code, registers that calls may change, and the return go around the usual way. */
function private_convention
    lghi %r0, 100
    lghi %r1, 5
    lgr %r4, %r14
    .cfi_register %r14, %r4
    ltgr %r2, %r2
    brasl %r14, calls_at_once
end private_convention

function calls_at_once
    .cfi_register %r14, %r4
    brasl %r14, branch_on_code
    br %r4
end calls_at_once, 0

function branch_on_code
    jz 1f
    agr %r0, %r1
1:  lgr %r2, %r0
    br %r14
end branch_on_code, 0

function loop_to_start
    aghi %r2, 10
    cghi %r2, 100
    jl loop_to_start
    br %r14
end loop_to_start

/* Its second instruction is the target of a jump, so no patch fits. */
function crowded
    lgr %r1, %r2
1:  aghi %r1, 10
    cgijl %r1, 100, 1b
    lgr %r2, %r1
    br %r14
end crowded
