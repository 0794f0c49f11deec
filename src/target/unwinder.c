#include "target/unwinder.h"

#include <sys/mman.h>

#include "arch/host.h"

enum {
    MAX_KERNEL_FRAMES = 1024,
    MAX_CORRECTIONS = 8, /* in one stack */
    /* A rule that reads further than this from its frame's stack pointer has lost its way. */
    LARGEST_LIKELY_FRAME = 64 << 20,
};

/* One capture's user-mode stack, being worked out. */
struct attempt {
    struct stack stack;
    enum walk_end end;
    bool is_cut;
};

void unwinder_init(struct unwinder *unwinder, struct tasks *tasks)
{
    /* Fresh pages are an empty cache, and cost nothing until they are used. */
    void *cache = mmap(NULL, sizeof *unwinder->cache, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *unwinder = (struct unwinder){
        .tasks = tasks,
        .cache = memory_check(cache == MAP_FAILED ? NULL : cache),
        .frames = xcalloc(MAX_KERNEL_FRAMES + UNWINDER_MAX_FRAMES, sizeof *unwinder->frames),
    };
}

void unwinder_deinit(struct unwinder *unwinder)
{
    munmap(unwinder->cache, sizeof *unwinder->cache);
    free(unwinder->frames);
}

static struct image *image_of(const struct unwinder *unwinder, const struct walk_frame *frame)
{
    return images_get(unwinder->tasks->images, frame->image);
}

static void walk_once(struct unwinder *unwinder, const struct process *process,
                      struct capture *capture, struct attempt *attempt)
{
    struct walker walker = {
        .arch = unwinder->tasks->images->arch,
        .cache = unwinder->cache,
        .source = images_row_source(unwinder->tasks->images),
        .regions = process->space.regions.items,
        .region_count = process->space.regions.count,
    };
    attempt->end = walk(&walker, &capture->registers, &capture->stack, &attempt->stack);
    attempt->is_cut = attempt->end == WALK_UNREADABLE && !capture->stack.move &&
                      !capture->is_all_there &&
                      capture->stack.missed - attempt->stack.last_sp < LARGEST_LIKELY_FRAME;
}

/* A wrong row shows only later, so any function that a failed walk passed may be to blame. The
 * innermost goes first: after it, the frames may be none. */
static bool correct_a_row(struct unwinder *unwinder, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct walk_frame *frame = &stack->frames[i];
        struct binary *binary = image_of(unwinder, frame)->binary;
        if (binary && frame->origin == ROW_FROM_TABLE &&
            binary_audit(binary, frame->link_address)) {
            rule_cache_clear(unwinder->cache);
            return true;
        }
    }
    return false;
}

/* A capture of a sleeper has only the stack pointer. If no frame so far has saved the register that
 * the last one's row needs, it still has that frame's value, which follows from the frame's size.
 */
static bool deduce_register(const struct unwinder *unwinder, struct capture *capture,
                            const struct attempt *attempt)
{
    const struct stack *stack = &attempt->stack;
    if (attempt->end != WALK_NO_REGISTER || !stack->count)
        return false;
    const struct walk_frame *last = &stack->frames[stack->count - 1];
    struct binary *binary = image_of(unwinder, last)->binary;
    struct row_answer answer = {0};
    if (binary)
        binary_find_row(binary, (struct code_address){last->link_address}, &answer);
    const struct rule *cfa = &answer.row.cfa;
    int32_t depth;
    if (!binary || answer.verdict != WALK_ONWARD || cfa->kind != RULE_SUM ||
        cfa->base >= ARCH_WALKED_REGISTERS || capture->registers.known >> cfa->base & 1 ||
        !binary_frame_depth(binary, last->link_address, &depth))
        return false;
    capture->registers.value[cfa->base] = stack->last_sp + depth - cfa->offset;
    capture->registers.known |= 1U << cfa->base;
    return true;
}

/* Whether something was learned that may take another walk further. */
static bool learn_from_failure(struct unwinder *unwinder, const struct thread *thread,
                               const struct attempt *attempt)
{
    bool is_surely_whole = attempt->end == WALK_ROOT && !attempt->stack.ends_at_zero;
    if (is_surely_whole || attempt->end == WALK_TOO_DEEP || attempt->is_cut)
        return false;
    bool may_lack_a_mapping = attempt->end == WALK_NO_CODE || attempt->end == WALK_BAD_RETURN;
    return correct_a_row(unwinder, &attempt->stack) ||
           (may_lack_a_mapping && tasks_survey(unwinder->tasks, thread));
}

/* Code in a file that has no rows may be a JIT runtime's own, which keeps frame pointers as its
 * generated code does. But if it merely left its caller's frame pointer alone, following that skips
 * the caller. So such a step is believed only among others that no table vouches for, and only if
 * the walk then went well. */
static bool is_doubtful(const struct unwinder *unwinder, const struct attempt *attempt, size_t at)
{
    const struct walk_frame *frame = &attempt->stack.frames[at];
    if (frame->origin != ROW_FROM_FRAME_POINTER || !image_of(unwinder, frame)->binary)
        return false;
    bool follows_another = at > 0 && frame[-1].origin == ROW_FROM_FRAME_POINTER;
    bool is_last = at + 1 == attempt->stack.count;
    if (attempt->end != WALK_ROOT && !attempt->is_cut)
        return true;
    return !follows_another && (is_last || frame[1].origin == ROW_FROM_TABLE);
}

static void drop_doubtful_frames(const struct unwinder *unwinder, struct attempt *attempt)
{
    for (size_t at = 0; attempt->stack.has_assumed_row && at < attempt->stack.count; at++) {
        if (is_doubtful(unwinder, attempt, at)) {
            attempt->stack.count = at + 1;
            attempt->stack.frames[at].origin = ROW_FROM_TABLE;
            attempt->end = WALK_NO_RULE;
            attempt->is_cut = false;
        }
    }
}

static void explain(const struct unwinder *unwinder, const struct attempt *attempt,
                    struct sampled_stack *result)
{
    const struct stack *stack = &attempt->stack;
    const struct walk_frame *last = stack->count ? &stack->frames[stack->count - 1] : NULL;
    if (attempt->end == WALK_ROOT)
        return;
    result->ending = ending_of_walk(attempt->end);
    if (!last || attempt->end == WALK_TOO_DEEP)
        return;
    if (last->origin == ROW_FROM_FRAME_POINTER && !attempt->is_cut)
        result->ending = ENDING_NO_FRAME_POINTER;
    else if (image_of(unwinder, last)->kind == PROFILE_BINARY_UNKNOWN)
        result->ending = ENDING_UNREADABLE_BINARY;
    else /* a row may lead far away with reason: to another stack */
        result->is_cut = attempt->end == WALK_UNREADABLE;
}

/* Whether the word that the walk missed would have fitted in the kernel's copy. */
static bool copy_ended_early(const struct capture *capture)
{
    struct memory room = {capture->stack.start, capture->stack_room};
    return memory_in_window(&room, capture->stack.missed, sizeof(uint64_t));
}

static size_t add_user_frames(struct unwinder *unwinder, const struct thread *thread,
                              struct capture *capture, struct sampled_stack *result)
{
    struct attempt attempt = {
        .stack = {unwinder->frames + result->count, .capacity = UNWINDER_MAX_FRAMES}};
    walk_once(unwinder, thread->process, capture, &attempt);
    bool is_partial = capture->registers.known == 1U << host_arch->sp;
    for (int i = 0;
         i < MAX_CORRECTIONS && ((is_partial && deduce_register(unwinder, capture, &attempt)) ||
                                 learn_from_failure(unwinder, thread, &attempt));
         i++)
        walk_once(unwinder, thread->process, capture, &attempt);
    bool lacks_register = is_partial && attempt.end == WALK_NO_REGISTER;
    drop_doubtful_frames(unwinder, &attempt);
    explain(unwinder, &attempt, result);
    result->last_sp = attempt.stack.last_sp;
    result->would_fit = result->is_cut && copy_ended_early(capture);
    if (lacks_register)
        result->ending = ENDING_SLEEPER_REGISTER;
    return attempt.stack.count;
}

struct walk_frame unwinder_lone_frame(const struct process *process, uint64_t pc)
{
    const struct code_region *region = address_space_find(&process->space, pc);
    return region ? (struct walk_frame){pc - region->load_bias, region->image}
                  : (struct walk_frame){0, IMAGE_UNKNOWN};
}

struct sampled_stack unwinder_run(struct unwinder *unwinder, const struct thread *thread,
                                  struct capture *capture)
{
    struct walk_frame *frames = unwinder->frames;
    struct sampled_stack result = {frames, MIN(capture->kernel_depth, MAX_KERNEL_FRAMES)};
    for (size_t i = 0; i < result.count; i++)
        frames[i] = (struct walk_frame){capture->kernel_addresses[i] - (i > 0), IMAGE_KERNEL};

    /* In the middle of exec the registers are still the old program's, and its memory is gone. */
    bool is_between_programs =
        capture->in_kernel && !address_space_find(&thread->process->space, capture->registers.pc);
    if (capture->kind == CAPTURE_NO_REGISTERS || is_between_programs) {
        result.ending = ENDING_BETWEEN_PROGRAMS;
    } else if (capture->kind == CAPTURE_32_BIT) {
        result.ending = ENDING_32_BIT;
        frames[result.count++] = unwinder_lone_frame(thread->process, capture->registers.pc);
    } else {
        result.count += add_user_frames(unwinder, thread, capture, &result);
    }
    if (!result.count)
        frames[result.count++] = (struct walk_frame){0, IMAGE_UNKNOWN};
    return result;
}
