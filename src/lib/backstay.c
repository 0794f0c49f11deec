/* A walk borrows a workspace, which has a rule cache and all that is too large for a signal's
 * stack. So nothing that a walk writes is shared, and one that interrupts another just takes the
 * next. */
#include <backstay.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "arch/host.h"
#include "arch/host_traits.h"
#include "arch/live.h"
#include "lib/extent.h"
#include "lib/libraries.h"
#include "lib/own_memory.h"
#include "unwind/ending.h"
#include "unwind/nearby_code.h"

enum { DEFAULT_MAX_WALKS = 256, LARGEST_MAX_WALKS = 65536 };

enum { STUB_IMAGE = INT32_MAX }; /* libraries never get this far */

/* Zeroed memory is a free one, and takes no room until it is used. */
struct workspace {
    atomic_bool is_taken;
    const struct permanent_objects *permanent;
    struct libraries libraries;
    struct code_region stub;
    struct cfi_program scratch;
    struct rule_cache cache;
};

struct backstay {
    struct backstay_options options;
    struct own_memory memory;
    struct permanent_objects permanent;
    struct workspace workspaces[];
};

/* The workspace that the thread had last, whose cache is warm for it. */
static _Thread_local unsigned last_workspace __attribute__((tls_model("initial-exec")));

/* A program that was built for a later version may pass more, if it leaves that zero. */
static bool read_options(const struct backstay_options *given, struct backstay_options *options)
{
    *options = (struct backstay_options){0};
    if (given) {
        if (given->size < sizeof given->size)
            return false;
        for (size_t at = sizeof *options; at < given->size; at++)
            if (((const char *)given)[at])
                return false;
        memcpy(options, given, MIN(given->size, sizeof *options));
    }
    if (!options->max_walks)
        options->max_walks = DEFAULT_MAX_WALKS;
    return !(options->flags & ~(BACKSTAY_INSIDE_CALLS | BACKSTAY_DOUBT_ZERO)) &&
           options->max_walks <= LARGEST_MAX_WALKS;
}

static size_t size_for(const struct backstay_options *options)
{
    return sizeof(struct backstay) + options->max_walks * sizeof(struct workspace);
}

size_t backstay_extent(const struct backstay *backstay)
{
    return size_for(&backstay->options);
}

struct backstay *backstay_new(const struct backstay_options *options)
{
    struct backstay_options chosen;
    if (!read_options(options, &chosen)) {
        errno = EINVAL;
        return NULL;
    }
    struct backstay *backstay = mmap(NULL, size_for(&chosen), PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (backstay == MAP_FAILED)
        return NULL;
    backstay->options = chosen;
    own_memory_init(&backstay->memory);
    if (permanent_init(&backstay->permanent))
        return backstay;
    backstay_free(backstay);
    errno = ENOMEM;
    return NULL;
}

void backstay_free(struct backstay *backstay)
{
    if (!backstay)
        return;
    permanent_deinit(&backstay->permanent);
    munmap(backstay, size_for(&backstay->options));
}

/* NULL if all are taken. */
static struct workspace *take_workspace(struct backstay *backstay)
{
    unsigned count = backstay->options.max_walks;
    for (unsigned tried = 0, at = last_workspace; tried < count; tried++, at++) {
        if (at >= count)
            at = 0;
        struct workspace *workspace = &backstay->workspaces[at];
        if (LIKELY(!atomic_exchange_explicit(&workspace->is_taken, true, memory_order_acquire))) {
            last_workspace = at;
            return workspace;
        }
    }
    return NULL;
}

/* An emulator, or an old kernel, puts the stub that ends a signal handler in memory of no file. */
static const struct row *loose_stub_row(uint64_t address)
{
    return own_memory_is_readable(address)
               ? nearby_code_signal_row(nearby_code_in_page(host_arch, address))
               : NULL;
}

/* For a caller, the address is one byte before where it goes on. */
static const struct code_region *find_library(void *context, uint64_t address)
{
    struct workspace *workspace = context;
    const struct code_region *region = libraries_find(&workspace->libraries, address);
    if (region || !loose_stub_row(address + 1))
        return region;
    workspace->stub = (struct code_region){address, address + 1, .image = STUB_IMAGE};
    return &workspace->stub;
}

/* Memory that can be read may hold generated code. */
static bool is_bad_address(void *context, uint64_t address)
{
    (void)context;
    return !own_memory_is_readable(address);
}

static void answer_for_stub(struct code_address address, struct row_answer *answer)
{
    const struct row *row = loose_stub_row(address.link_address);
    answer->verdict = row ? WALK_ONWARD : WALK_NO_CODE;
    answer->is_synthetic = address.is_return;
    if (row)
        row_copy(&answer->row, row);
}

/* A walk looks up a frame's region just before it asks for its row. */
static void find_row(void *context, uint32_t image, struct code_address address,
                     struct row_answer *answer)
{
    struct workspace *workspace = context;
    if (image == STUB_IMAGE)
        return answer_for_stub(address, answer);
    const struct loaded_object *object = image <= MAX_PERMANENT_OBJECTS
                                             ? &workspace->permanent->objects[image - 1]
                                             : libraries_latest(&workspace->libraries);
    loaded_object_answer(object, address, &workspace->scratch, answer);
}

static const enum backstay_end public_ends[] = {
    [WALK_ROOT] = BACKSTAY_END_ROOT,
    [WALK_NO_CODE] = BACKSTAY_END_NO_CODE,
    [WALK_NO_RULE] = BACKSTAY_END_NO_RULE,
    [WALK_BAD_RULE] = BACKSTAY_END_BAD_RULE,
    [WALK_NO_REGISTER] = BACKSTAY_END_NO_REGISTER,
    [WALK_UNREADABLE] = BACKSTAY_END_UNREADABLE,
    [WALK_BAD_RETURN] = BACKSTAY_END_BAD_RETURN,
    [WALK_NO_PROGRESS] = BACKSTAY_END_NO_PROGRESS,
    [WALK_TOO_DEEP] = BACKSTAY_END_FULL,
};

static enum backstay_end walk_from(struct backstay *backstay, const struct registers *registers,
                                   struct address_stack *stack)
{
    struct workspace *workspace = take_workspace(backstay);
    if (!workspace)
        return BACKSTAY_END_BUSY;
    workspace->permanent = &backstay->permanent;
    libraries_begin_walk(&workspace->libraries, &workspace->cache);
    struct walker walker = {
        .arch = host_arch,
        .cache = &workspace->cache,
        .source = {find_row, workspace},
        .regions = backstay->permanent.regions,
        .region_count = backstay->permanent.count,
        .find_region = find_library,
        .is_bad_address = is_bad_address,
    };
    struct memory memory;
    own_memory_open(&backstay->memory, registers->value[host_arch->sp], &memory);
    stack->is_inside_calls = backstay->options.flags & BACKSTAY_INSIDE_CALLS;
    enum walk_end end = walk_addresses(&walker, registers, &memory, stack);
    atomic_store_explicit(&workspace->is_taken, false, memory_order_release);
    if (end == WALK_ROOT && stack->ends_at_zero && backstay->options.flags & BACKSTAY_DOUBT_ZERO)
        return BACKSTAY_END_BAD_RETURN;
    return public_ends[end];
}

static size_t finish(const struct address_stack *stack, enum backstay_end reason,
                     enum backstay_end *end)
{
    if (end)
        *end = reason;
    return stack->count;
}

/* The body of backstay_walk: see arch/live.h. */
size_t walk_from_caller(struct backstay *backstay, void **addresses, size_t capacity,
                        enum backstay_end *end, struct registers *registers);
size_t walk_from_caller(struct backstay *backstay, void **addresses, size_t capacity,
                        enum backstay_end *end, struct registers *registers)
{
    struct address_stack stack = {addresses, .capacity = capacity, .starts_at_return = true};
    if (host_has_vector_length())
        registers_set(host_arch, registers, host_arch->vector_length, host_vector_length());
    return finish(&stack, walk_from(backstay, registers, &stack), end);
}

size_t backstay_walk_context(struct backstay *backstay, const void *ucontext, void **addresses,
                             size_t capacity, enum backstay_end *end)
{
    struct registers registers;
    live_registers_from_context(ucontext, &registers);
    struct address_stack stack = {addresses, .capacity = capacity};
    return finish(&stack, walk_from(backstay, &registers, &stack), end);
}

const char *backstay_end_text(enum backstay_end end)
{
    for (enum walk_end ours = WALK_ROOT; ours < COUNT_OF(public_ends); ours++)
        if (public_ends[ours] == end)
            return ending_reason(ending_of_walk(ours));
    return end == BACKSTAY_END_BUSY ? "too many walks at once" : "unknown ending";
}
