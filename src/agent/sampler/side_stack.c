#include "agent/sampler/side_stack.h"

#include "agent/common/footprint.h"
#include "agent/sampler/own_stack.h"
#include "agent/sampler/process.h"

/* Stacks are mapped many at a time, since a process may have only so many mappings. A guard is
 * no mapping of its own from Linux 6.13 on; before that there is none. */
enum { LARGEST_BATCH = 64, STACKS_PER_SPARE = 4, INSTALL_GUARD = 102 /* MADV_GUARD_INSTALL */ };

static struct side_stack *_Atomic first;

/* What the program has set, if that could not hold a signal and the side stack has stayed. */
static _Thread_local stack_t pretended;

static void enlist(struct side_stack *stack)
{
    stack->next = first;
    while (!atomic_compare_exchange_weak(&first, &stack->next, stack))
        continue;
}

/* Returns one of them, which is taken. */
static struct side_stack *map_batch(size_t count)
{
    size_t page_size = getpagesize(), each = page_size + SIDE_STACK_SIZE;
    char *memory = footprint_map(NULL, count * each + count * sizeof(struct side_stack));
    if (!memory)
        return NULL;
    madvise(memory, count * each, MADV_NOHUGEPAGE);
    struct side_stack *batch = (struct side_stack *)(memory + count * each);
    for (size_t i = 0; i < count; i++) {
        madvise(memory + i * each, page_size, INSTALL_GUARD);
        batch[i] = (struct side_stack){.memory = memory + i * each + page_size, .is_taken = i == 0};
        enlist(&batch[i]);
    }
    return batch;
}

static bool take(struct side_stack *stack)
{
    return !stack->is_taken && !atomic_exchange(&stack->is_taken, true);
}

struct side_stack *side_stack_create(void)
{
    size_t count = 0;
    for (struct side_stack *stack = first; stack; stack = stack->next, count++)
        if (take(stack))
            return stack;
    return map_batch(MIN(1 + count / STACKS_PER_SPARE, LARGEST_BATCH));
}

void side_stack_destroy(struct side_stack *stack)
{
    stack->is_taken = false;
}

struct side_stack *side_stack_first(void)
{
    return first;
}

void side_stack_forget_others(void)
{
    for (struct side_stack *stack = first; stack && !gate_is_closed; stack = stack->next)
        if (stack != this_thread.side_stack)
            side_stack_destroy(stack);
}

void side_stack_give_back(void)
{
    for (struct side_stack *stack = first; stack; stack = stack->next)
        if (take(stack))
            footprint_trim(stack->memory - getpagesize(), stack->memory + SIDE_STACK_SIZE);
}

bool side_stack_holds(const void *address)
{
    const struct side_stack *own = this_thread.side_stack;
    return own && (uintptr_t)address - (uintptr_t)own->memory < SIDE_STACK_SIZE;
}

static stack_t current_stack(void)
{
    stack_t current = {.ss_flags = SS_DISABLE};
    SYSTEM_CALL(sigaltstack, NULL, &current);
    return current;
}

static bool is_side_stack(const stack_t *stack)
{
    return !(stack->ss_flags & SS_DISABLE) && side_stack_holds(stack->ss_sp);
}

static void use_side_stack(void)
{
    SYSTEM_CALL(sigaltstack,
                &(stack_t){.ss_sp = this_thread.side_stack->memory, .ss_size = SIDE_STACK_SIZE},
                NULL);
}

void side_stack_enter(struct side_stack *stack)
{
    this_thread.side_stack = stack;
    if (stack && current_stack().ss_flags & SS_DISABLE)
        use_side_stack();
}

void side_stack_leave(void)
{
    stack_t current = current_stack();
    if (!this_thread.side_stack ||
        (is_side_stack(&current) &&
         SYSTEM_CALL(sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0))
        return;
    side_stack_destroy(this_thread.side_stack);
    this_thread.side_stack = NULL;
}

static void adapt_to_new_stack(void)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    pretended = (stack_t){0};
    if (!is_open)
        return;
    stack_t current = current_stack();
    if (!(current.ss_flags & SS_DISABLE) && current.ss_size >= process.signal_stack_size)
        return;
    pretended = current;
    use_side_stack();
}

EXPORTED int sigaltstack(const stack_t *stack, stack_t *old)
{
    int result = REAL(sigaltstack)(stack, old);
    if (result == 0 && stack)
        own_stack_notice_other(stack);
    if (result != 0 || !this_thread.side_stack)
        return result;
    if (old && is_side_stack(old))
        *old = pretended.ss_size ? pretended : (stack_t){.ss_flags = SS_DISABLE};
    if (stack)
        adapt_to_new_stack();
    return result;
}
