#include "lib/own_memory.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Any more of a stack is treated like other memory. */
enum { LARGEST_REMEMBERED_STACK = 256 << 20 };

/* Everything from `low` up to `top` is readable for as long as the thread lives, and its stack does
 * not go below `floor`. A signal handler may see any of the stores, so each keeps that true. The
 * other models of thread-local storage may allocate. */
static _Thread_local volatile struct {
    uint64_t floor, low, top;
} own_stack __attribute__((tls_model("initial-exec")));

static uint64_t page_of(uint64_t address)
{
    return address & -(uint64_t)SMALLEST_PAGE;
}

void own_memory_init(struct own_memory *own)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    own->main_top = page_of(getauxval(AT_RANDOM)) + SMALLEST_PAGE;
    own->main_limit = MIN(limit.rlim_cur, LARGEST_REMEMBERED_STACK);
}

/* The kernel reads the new signal mask before it refuses the request, and sandboxes allow this
 * call where they forbid process_vm_readv. */
bool own_memory_is_readable(uint64_t address)
{
    enum { NO_SUCH_REQUEST = -1, MASK_SIZE = _NSIG / 8 };
    int saved = errno;
    bool is_readable =
        syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, page_of(address), NULL, MASK_SIZE) != 0 &&
        errno == EINVAL;
    errno = saved;
    return is_readable;
}

/* The C library puts the thread-local storage of all threads but the first on top of the stack. */
static void find_own_stack(const struct own_memory *own)
{
    bool is_main = gettid() == getpid();
    uint64_t top = is_main ? own->main_top : page_of((uintptr_t)&own_stack) + SMALLEST_PAGE;
    own_stack.floor = top - MIN(top, is_main ? own->main_limit : LARGEST_REMEMBERED_STACK);
    own_stack.low = top;
    own_stack.top = top;
}

/* Goes down from what is known, and stops for good at the guard page. */
static void explore_own_stack(uint64_t address)
{
    for (uint64_t low = own_stack.low; address < low && address >= own_stack.floor;) {
        if (own_memory_is_readable(low - SMALLEST_PAGE))
            own_stack.low = low -= SMALLEST_PAGE;
        else
            own_stack.floor = low;
    }
}

static void show(struct memory *memory, uint64_t start, uint64_t end)
{
    memory->start = start;
    memory->size = end - start;
    memory->bytes = (const uint8_t *)start;
}

static bool move(struct memory *memory, uint64_t address, size_t size)
{
    if (!own_stack.top)
        find_own_stack(memory->context);
    explore_own_stack(address);
    show(memory, own_stack.low, own_stack.top);
    if (memory_in_window(memory, address, size))
        return true;
    uint64_t first = page_of(address), last = page_of(address + size - 1);
    if (!own_memory_is_readable(first) || (last != first && !own_memory_is_readable(last)))
        return false;
    show(memory, first, last + SMALLEST_PAGE);
    return true;
}

void own_memory_open(struct own_memory *own, uint64_t sp, struct memory *memory)
{
    memory->move = move;
    memory->context = own;
    uint64_t top = own_stack.top;
    show(memory, MIN(own_stack.low, top), top);
    if (!LIKELY(memory_in_window(memory, sp, 1)))
        move(memory, sp, 1);
}
