#include "agent/sampler/own_stack.h"

#include <limits.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/macros.h"
#include "lib/own_memory.h"

enum {
    OUTERMOST_FRAMES_SIZE = 2048,
    THREAD_RECORD_SIZE = 8 << 10, /* the C library's, with its spare thread-local storage */
};

/* The kernel leaves this much room for the first stack, so the program may raise its limit. */
enum { LEAST_STACK_GAP = 128 << 20, LARGEST_MAIN_STACK = 1 << 30 };

extern void *__libc_stack_end;

_Thread_local struct own_stack own_stack;

/* The most that the C library takes off the top of a thread's stack. */
static size_t stack_overhead = THREAD_RECORD_SIZE;

/* The stack starts somewhere between `floor` and `granted`. */
static void bound_stack(uint64_t outer_frame, uint64_t floor, uint64_t granted)
{
    uint64_t top = (outer_frame + OUTERMOST_FRAMES_SIZE) & -(uint64_t)ARCH_WORD_SIZE;
    own_stack.floor = floor;
    own_stack.granted = MIN(granted, outer_frame);
    own_stack.proven = outer_frame;
    own_stack.top = own_memory_is_readable(top - 1) ? top : top & -(uint64_t)SMALLEST_PAGE;
}

static uint64_t below(uint64_t address, uint64_t size)
{
    return address - MIN(size, address);
}

static int add_thread_storage(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at != info->dlpi_phdr + info->dlpi_phnum; at++)
        if (at->p_type == PT_TLS)
            stack_overhead += at->p_memsz + at->p_align;
    return 0;
}

/* The program's path is at the very top of the first stack. */
void own_stack_bound_first(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    uint64_t size = MIN(limit.rlim_cur, LARGEST_MAIN_STACK), end = (uintptr_t)__libc_stack_end;
    bound_stack(end, below(end, MAX(size, LEAST_STACK_GAP)),
                below(getauxval(AT_EXECFN) + PATH_MAX + getpagesize(), size));
    dl_iterate_phdr(add_thread_storage, NULL);
}

void own_stack_bound_other(uint64_t frame, size_t size)
{
    uint64_t floor = below(frame, size);
    bound_stack(frame, floor, floor + stack_overhead);
}

bool own_stack_may_hold(uint64_t address)
{
    return address >= own_stack.floor && address < own_stack.top;
}

bool own_stack_surely_holds(uint64_t address)
{
    return address >= own_stack.granted && address < own_stack.top;
}

/* The floor is only a bound, and other memory may lie just above it. So a stack is the thread's own
 * only if no gap parts it from the top, which is found out once for each page. */
bool own_stack_holds(uint64_t address)
{
    if (own_stack_surely_holds(address))
        return true;
    while (own_stack_may_hold(address) && address < own_stack.proven) {
        uint64_t page = (own_stack.proven - 1) & -(uint64_t)SMALLEST_PAGE;
        if (own_stack_surely_holds(page) || own_memory_is_readable(page))
            own_stack.proven = page;
        else
            return false;
    }
    return own_stack_may_hold(address);
}

void own_stack_notice_guard(const void *start, size_t size)
{
    uint64_t end = (uintptr_t)start + size;
    if (end > own_stack.granted && (uintptr_t)start < own_stack.top)
        own_stack.granted = roundup(end, (uint64_t)getpagesize());
}

void own_stack_notice_other(const stack_t *stack)
{
    if (own_stack_may_hold((uintptr_t)stack->ss_sp))
        own_stack.has_inner_stack = true;
}
