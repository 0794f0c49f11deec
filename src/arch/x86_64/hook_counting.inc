/* Counts the usual call without a clock, in half the instructions that the compiler needs for
 * count_again in agent/tracer/calls.c. Each macro either does what that C does, or changes no memory
 * and goes to `miss`, from where the C takes over. */

#include "arch/hook_layout.h"

/* Until the process has an ID, it may have neither tables nor thread-local storage. Leaves the
 * place of the thread's variables in %rax. */
.macro require_joined scratch, miss
    mov agent_process(%rip), \scratch
    test \scratch, \scratch
    jz \miss
    mov agent_thread@gottpoff(%rip), %rax
    cmp %fs:THREAD_AT_TICKET(%rax), \scratch
    jne \miss
.endm

/* From an address to its site in %rcx, with its kind and base in %eax. */
.macro find_site address, miss
    lea (, \address, SITE_SCALE), %ecx
    and $SITE_PLACES, %ecx
    add agent + AGENT_AT_SITES(%rip), %rcx
    cmp (%rcx), \address
    jne \miss
    movzwl SITE_AT_KIND(%rcx), %eax
.endm

.macro load_recent_block block
    mov frames_recent@gottpoff(%rip), \block
    mov %fs:(\block), \block
.endm

/* Turns a slot of the stack into its mark. */
.macro find_mark slot, block, miss
    sub (\block), \slot
    test $~MARK_SLOTS, \slot
    jnz \miss
    lea (\slot, \slot, 2), \slot
    add \block, \slot
.endm

/* From the mark in %r9 of the slot at %rax, whose frame is at the site in %rcx and %rsi, to its
 * context in %r9d. Changes %rax and %rcx. */
.macro find_parent miss
    cmpl $0, MARK_AT_NODE(%r9)
    je \miss
    mov (%rax), %rax
    cmp %rax, MARK_AT_RETURN_ADDRESS(%r9)
    jne \miss
    cmpl $0, MARK_AT_HOOK(%r9)
    mov MARK_AT_NODE(%r9), %r9d
    jne .Lis_own\@
    movslq SITE_AT_FUNCTION_OFFSET(%rcx), %rcx
    add %rsi, %rcx
    mov %r9, %rax
    shl $NODE_SIZE_BITS, %rax
    add agent + AGENT_AT_NODES(%rip), %rax
    cmp %rcx, NODE_AT_FUNCTION(%rax)
    jne \miss
.Lis_own\@:
.endm

/* Counts a call of %rdi from the site %rsi in the context %r9d, and marks it at %rdx. The mark's
 * hook comes from `hook`. Changes %rax, %rcx, %rsi and %r8. Only the head of a chain is tried. */
.macro count_and_mark hook, miss
    mov agent_thread@gottpoff(%rip), %r8
    mov %fs:THREAD_AT_NUMBER(%r8), %r8d
    lea (%rdi, %r8), %eax
    imul $BUCKET_FACTOR - (1 << 32), %eax, %eax
    shr $32 - BUCKET_SPREAD_BITS, %eax
    mov %esi, %ecx
    shr $2, %ecx
    add %ecx, %eax
    lea (%rax, %r9, 4), %eax
    and $BUCKET_COUNT - 1, %eax
    mov agent + AGENT_AT_BUCKETS(%rip), %rcx
    mov (%rcx, %rax, 4), %eax
    mov %rax, %rcx
    shl $NODE_SIZE_BITS, %rcx
    add agent + AGENT_AT_NODES(%rip), %rcx
    cmp %r9d, NODE_AT_PARENT(%rcx)
    jne \miss
    cmp %rsi, NODE_AT_SITE(%rcx)
    jne \miss
    cmp %rdi, NODE_AT_FUNCTION(%rcx)
    jne \miss
    cmp %r8d, NODE_AT_THREAD(%rcx)
    jne \miss
    incq NODE_AT_CALLS(%rcx)
    mov %eax, MARK_AT_NODE(%rdx)
    movl \hook, MARK_AT_HOOK(%rdx)
    inc %rsi
    mov %rsi, MARK_AT_RETURN_ADDRESS(%rdx)
.endm

/* For a hook that was called as a C function: from its site in %r10 to the slot in %rdx that has the
 * function's return address, which must be %rsi. Leaves the site in %rcx. */
.macro find_own_slot miss
    find_site %r10, \miss
    mov %rsp, %rdx
    cmp $SITE_PLAIN_BY_SP, %eax
    je .Lhas_base\@
    lea -8(%rbp), %rdx
    cmp $SITE_PLAIN_BY_FP, %eax
    jne \miss
.Lhas_base\@:
    movslq SITE_AT_CFA_OFFSET(%rcx), %rax
    add %rax, %rdx
    cmp %rsi, (%rdx)
    jne \miss
.endm
