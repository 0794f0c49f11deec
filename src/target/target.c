#include "target/target.h"

#include <sys/mman.h>

#include "target/goroutines.h"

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
    bool lacks_registers; /* it began with only the stack pointer */
    struct go_walk go;
};

void target_init(struct target *target, const struct system *system,
                 const struct namer_listener *listener)
{
    /* Fresh pages are an empty cache, and cost nothing until they are used. */
    void *cache = mmap(NULL, sizeof *target->cache, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *target = (struct target){
        .tasks = {&target->images},
        .cache = memory_check(cache == MAP_FAILED ? NULL : cache),
        .frames = xcalloc(MAX_KERNEL_FRAMES + TARGET_MAX_FRAMES, sizeof *target->frames),
    };
    target->generated = (struct generated_code){&target->images, target->cache};
    target->weaver = (struct weaver){&target->images, target->cache};
    images_init(&target->images, system, listener);
    vetting_init(&target->vetting, &target->images, target->cache);
}

void target_keep_places(struct target *target)
{
    target->places =
        target->places ?: xcalloc(MAX_KERNEL_FRAMES + TARGET_MAX_FRAMES, sizeof *target->places);
}

void target_deinit(struct target *target)
{
    vetting_deinit(&target->vetting);
    generated_code_deinit(&target->generated);
    weaver_deinit(&target->weaver);
    tasks_deinit(&target->tasks);
    images_deinit(&target->images);
    if (target->cache)
        munmap(target->cache, sizeof *target->cache);
    free(target->frames);
    free(target->places);
}

static struct image *image_of(const struct target *target, const struct walk_frame *frame)
{
    return images_get(&target->images, frame->image);
}

static bool is_outside_code(void *context, uint64_t address)
{
    (void)context, (void)address;
    return true;
}

static void find_row(void *context, uint32_t image, struct code_address address,
                     struct row_answer *answer)
{
    struct target *target = context;
    if (!weaver_find_row(&target->weaver, (struct rule_query){image, address}, answer))
        generated_code_find_row(&target->generated, image, address, answer);
}

static void walk_unvetted(struct target *target, const struct process *process,
                          struct capture *capture, struct attempt *attempt)
{
    struct walker walker = {
        .arch = target->images.system->arch,
        .cache = target->cache,
        .source = {find_row, target},
        .regions = process->space.regions.items,
        .region_count = process->space.regions.count,
        .is_bad_address = target->has_all_code ? is_outside_code : NULL,
    };
    attempt->end = go_walk(&attempt->go, &walker, capture, &attempt->stack);
    for (size_t i = 0; target->has_all_code && i < attempt->stack.count; i++)
        attempt->stack.frames[i].image = attempt->stack.frames[i].image ?: IMAGE_UNKNOWN;
    attempt->is_cut = attempt->end == WALK_UNREADABLE && !capture->stack.move &&
                      !capture->is_all_there &&
                      capture->stack.missed - attempt->stack.last_sp < LARGEST_LIKELY_FRAME;
    attempt->is_cut |= attempt->go.lacks_goroutine;
}

/* Keeps the frames up to the first whose caller cannot have called it. Each round but the last
 * corrects another function, so there is an end to them. */
static void walk_once(struct target *target, const struct process *process, struct capture *capture,
                      struct attempt *attempt)
{
    struct stack *stack = &attempt->stack;
    size_t count;
    do
        walk_unvetted(target, process, capture, attempt);
    while (!vetting_check(&target->vetting, stack, &count));
    if (count == stack->count)
        return;
    stack->count = count;
    stack->end.pc = 0;
    stack->ends_at_zero = attempt->is_cut = false;
    attempt->end = stack->frames[count - 1].image == IMAGE_UNKNOWN ? WALK_NO_CODE : WALK_BAD_RETURN;
}

static bool ask_runtime_for_fp(const struct target *target, struct capture *capture, uint64_t sp)
{
    const struct arch *arch = target->images.system->arch;
    uint64_t fp =
        capture->registers.known >> arch->fp & 1 ? 0 : weaver_find_fp(&target->weaver, sp);
    if (fp)
        registers_set(arch, &capture->registers, arch->fp, fp);
    return fp;
}

/* A capture of a sleeper has only the stack pointer. If no frame so far has saved the register that
 * the last one's row needs, it still has that frame's value, which follows from the frame's size.
 */
static bool deduce_register(const struct target *target, struct capture *capture,
                            const struct attempt *attempt)
{
    const struct stack *stack = &attempt->stack;
    if (!attempt->lacks_registers || attempt->end != WALK_NO_REGISTER || !stack->count)
        return false;
    const struct walk_frame *last = &stack->frames[stack->count - 1];
    if (image_of(target, last)->kind == IMAGE_OF_JIT)
        return ask_runtime_for_fp(target, capture, stack->last_sp);
    struct binary *binary = image_of(target, last)->binary;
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
static bool learn_from_failure(struct target *target, const struct thread *thread,
                               const struct attempt *attempt)
{
    bool is_surely_whole = attempt->end == WALK_ROOT && !attempt->stack.ends_at_zero;
    if (is_surely_whole || attempt->end == WALK_TOO_DEEP || attempt->is_cut)
        return false;
    bool may_lack_a_mapping = attempt->end == WALK_NO_CODE || attempt->end == WALK_BAD_RETURN;
    return vetting_correct_a_row(&target->vetting, attempt->stack.frames, attempt->stack.count) ||
           (may_lack_a_mapping && tasks_survey(&target->tasks, thread)) ||
           generated_code_find_file(&target->generated, &attempt->stack);
}

/* Code in a file that has no rows may be a JIT runtime's own, which keeps frame pointers as its
 * generated code does. But if it merely left its caller's frame pointer alone, following that skips
 * the caller. So such a step is believed only among others that no table vouches for, and only if
 * the walk then went well. */
static bool is_doubtful(const struct target *target, const struct attempt *attempt, size_t at)
{
    const struct walk_frame *frame = &attempt->stack.frames[at];
    if (frame->origin != ROW_FROM_FRAME_POINTER || !image_of(target, frame)->binary)
        return false;
    bool follows_another = at > 0 && frame[-1].origin == ROW_FROM_FRAME_POINTER;
    bool is_last = at + 1 == attempt->stack.count;
    if (attempt->end != WALK_ROOT && !attempt->is_cut)
        return true;
    return !follows_another && (is_last || frame[1].origin == ROW_FROM_TABLE);
}

static void drop_doubtful_frames(const struct target *target, struct attempt *attempt)
{
    bool wants_register = attempt->lacks_registers && attempt->end == WALK_NO_REGISTER;
    for (size_t at = 0; attempt->stack.has_assumed_row && at < attempt->stack.count; at++) {
        if (is_doubtful(target, attempt, at)) {
            attempt->stack.count = at + 1;
            attempt->stack.frames[at].origin = ROW_FROM_TABLE;
            attempt->end = wants_register ? WALK_NO_REGISTER : WALK_NO_RULE;
            attempt->is_cut = false;
        }
    }
}

/* Checking a step takes the places of the frames, so from the first one on they are kept. */
static void check_generated_frames(struct target *target, const struct process *process,
                                   struct capture *capture, struct attempt *attempt)
{
    struct stack *stack = &attempt->stack;
    if (!generated_code_has_doubts(&target->generated))
        return;
    if (!stack->places) {
        target_keep_places(target);
        stack->places = target->places + (stack->frames - target->frames);
        walk_once(target, process, capture, attempt);
    }
    size_t count = generated_code_check(&target->generated, stack, &capture->stack);
    if (count == stack->count)
        return;
    stack->count = count;
    stack->last_sp = stack->places[count - 1].sp;
    attempt->end = WALK_NO_RULE;
    attempt->is_cut = false;
}

static bool has_gone_well(const struct attempt *attempt)
{
    return attempt->end == WALK_ROOT || attempt->end == WALK_TOO_DEEP || attempt->is_cut;
}

static void settle_generated_frames(struct target *target, const struct process *process,
                                    struct capture *capture, struct attempt *attempt)
{
    check_generated_frames(target, process, capture, attempt);
    if (has_gone_well(attempt) || !generated_code_may_need_fp(&target->generated, &attempt->stack))
        return;
    generated_code_prefer_fp(&target->generated, true);
    walk_once(target, process, capture, attempt);
    check_generated_frames(target, process, capture, attempt);
    generated_code_prefer_fp(&target->generated, false);
    if (has_gone_well(attempt))
        return;
    walk_once(target, process, capture, attempt);
    check_generated_frames(target, process, capture, attempt);
}

/* A pointer to an ordinary function does not count: Go pushes one when it preempts a goroutine. */
static bool may_end_a_fiber(struct binary *binary, uint64_t link_address)
{
    return binary_function_start(binary, link_address) == link_address
               ? binary_caller_signs(binary, link_address) == CALLER_PLANTED
               : binary_takes_address(binary, link_address);
}

/* A fiber's first function may have a return address that no call pushed, but that its maker took
 * from code. That gets a frame. */
static bool add_planted_return(const struct target *target, const struct process *process,
                               struct stack *stack)
{
    const struct walk_frame *last = &stack->frames[stack->count - 1];
    struct walk_frame planted = target_lone_frame(process, stack->end.pc);
    struct binary *binary = image_of(target, last)->binary;
    struct binary *maker = image_of(target, &planted)->binary;
    if (!maker || stack->count == stack->capacity || !vetting_confirms(&target->vetting, last) ||
        !may_end_a_fiber(maker, planted.link_address) ||
        (target->has_all_code && binary_caller_signs(binary, last->link_address) == CALLER_SHOWN))
        return false;
    if (stack->places)
        stack->places[stack->count] = stack->end;
    stack->frames[stack->count++] = planted;
    return true;
}

/* Where no table marks a root, the code decides. A zero that a right row finds is one; but a
 * snapshot may be of a crash, in which a return address was overwritten. */
static void settle_root(const struct target *target, const struct process *process,
                        struct attempt *attempt)
{
    struct stack *stack = &attempt->stack;
    bool is_zero = attempt->end == WALK_ROOT && stack->ends_at_zero;
    if (!stack->count ||
        !(is_zero || attempt->end == WALK_BAD_RETURN || attempt->end == WALK_NO_RULE))
        return;
    const struct walk_frame *last = &stack->frames[stack->count - 1];
    struct binary *binary = image_of(target, last)->binary;
    if (is_zero) {
        if (!binary || ((target->has_all_code || !vetting_confirms(&target->vetting, last)) &&
                        binary_caller_signs(binary, last->link_address) < CALLER_NEEDLESS))
            attempt->end = WALK_BAD_RETURN;
    } else if (binary) {
        bool may_be_trampoline =
            stack->count > 1 && (attempt->end == WALK_NO_RULE || last->origin == ROW_INFERRED);
        if ((attempt->end == WALK_BAD_RETURN && add_planted_return(target, process, stack)) ||
            (may_be_trampoline &&
             binary_caller_signs(binary, last->link_address) == CALLER_PLANTED))
            attempt->end = WALK_ROOT;
    }
}

/* Decides how a walked stack ends. */
static enum ending ending_of(const struct target *target, const struct attempt *attempt)
{
    const struct stack *stack = &attempt->stack;
    const struct walk_frame *last = stack->count ? &stack->frames[stack->count - 1] : NULL;
    if (target->has_all_code && attempt->end == WALK_NO_CODE)
        return ENDING_WILD_JUMP;
    if (!last || attempt->end == WALK_ROOT || attempt->end == WALK_TOO_DEEP)
        return ending_of_walk(attempt->end);
    if (attempt->go.lacks_goroutine && attempt->end == WALK_UNREADABLE)
        return ENDING_NO_GOROUTINE;
    if (attempt->lacks_registers && attempt->end == WALK_NO_REGISTER)
        return ENDING_SLEEPER_REGISTER;
    bool is_generated = image_of(target, last)->kind == IMAGE_OF_JIT;
    if ((is_generated || last->origin == ROW_FROM_FRAME_POINTER) && !attempt->is_cut)
        return ENDING_NO_FRAME_POINTER;
    if (image_of(target, last)->kind == IMAGE_OF_UNKNOWN)
        return ENDING_UNREADABLE_BINARY;
    return ending_of_walk(attempt->end);
}

/* What kept a hold away is always named. */
void sampled_stack_explain_cut(struct sampled_stack *stack, enum ending ending)
{
    bool blames_size = ending == ENDING_SHORT_COPY || ending == ENDING_BEFORE_HOLDS;
    if (stack->is_cut && ending != ENDING_WHOLE)
        stack->ending = stack->would_fit && blames_size ? ENDING_EARLY_END : ending;
}

/* Whether the word that the walk missed would have fitted in the kernel's copy. */
static bool copy_ended_early(const struct capture *capture)
{
    struct memory room = {capture->stack.start, capture->stack_room};
    return memory_in_window(&room, capture->stack.missed, sizeof(uint64_t));
}

static size_t add_user_frames(struct target *target, struct thread *thread, struct capture *capture,
                              struct sampled_stack *result)
{
    struct attempt attempt = {
        .stack = {target->frames + result->count, .capacity = TARGET_MAX_FRAMES,
                  .places = target->places ? target->places + result->count : NULL},
        .lacks_registers = capture->registers.known == 1U << target->images.system->arch->sp,
        .go = {&target->images, &thread->go_clue},
    };
    generated_code_begin(&target->generated, thread, capture);
    walk_once(target, thread->process, capture, &attempt);
    for (int i = 0; i < MAX_CORRECTIONS && (deduce_register(target, capture, &attempt) ||
                                            learn_from_failure(target, thread, &attempt));
         i++)
        walk_once(target, thread->process, capture, &attempt);
    settle_generated_frames(target, thread->process, capture, &attempt);
    drop_doubtful_frames(target, &attempt);
    settle_root(target, thread->process, &attempt);
    result->ending = ending_of(target, &attempt);
    result->last_sp = attempt.stack.last_sp;
    /* A row may lead far away with reason: to another stack. */
    result->is_cut = result->ending == ENDING_UNREADABLE && attempt.stack.count;
    result->would_fit = result->is_cut && copy_ended_early(capture);
    sampled_stack_explain_cut(result, capture->if_cut);
    return attempt.stack.count;
}

struct walk_frame target_lone_frame(const struct process *process, uint64_t pc)
{
    const struct code_region *region = address_space_find(&process->space, pc);
    return region ? (struct walk_frame){pc - region->load_bias, region->image}
                  : (struct walk_frame){0, IMAGE_UNKNOWN};
}

/* The kernel starts threads for io_uring and vhost that belong to a process, and never leave the
 * kernel. Of the threads without a user side, only their names tell them from one that exits. */
static bool is_kernel_worker(const struct thread *thread)
{
    return thread->process->is_kernel_thread ||
           strncmp(thread->name, "iou-", strlen("iou-")) == 0 ||
           strncmp(thread->name, "vhost-", strlen("vhost-")) == 0;
}

struct sampled_stack target_unwind(struct target *target, struct thread *thread,
                                   struct capture *capture)
{
    bool has_runtimes = weaver_begin(&target->weaver, thread, capture);
    if (has_runtimes)
        target_keep_places(target);
    struct walk_frame *frames = target->frames;
    struct sampled_stack result = {frames, MIN(capture->kernel_depth, MAX_KERNEL_FRAMES),
                                   .places = target->places};
    if (target->places) /* for a stack that is not walked */
        target->places[result.count] = (struct frame_place){capture->registers.pc};
    for (size_t i = 0; i < result.count; i++)
        frames[i] = (struct walk_frame){capture->kernel_addresses[i] - (i > 0), IMAGE_KERNEL};

    /* In the middle of exec the registers are still the old program's, and its memory is gone. */
    bool is_between_programs =
        capture->in_kernel && !address_space_find(&thread->process->space, capture->registers.pc);
    if (capture->kind == CAPTURE_NO_REGISTERS || is_between_programs) {
        result.ending =
            result.count && is_kernel_worker(thread) ? ENDING_WHOLE : ENDING_BETWEEN_PROGRAMS;
    } else if (capture->kind == CAPTURE_32_BIT) {
        result.ending = ENDING_32_BIT;
        frames[result.count++] = target_lone_frame(thread->process, capture->registers.pc);
    } else {
        size_t first = result.count;
        result.count += add_user_frames(target, thread, capture, &result);
        if (has_runtimes)
            weaver_weave(&target->weaver, &result, first);
    }
    if (!result.count)
        frames[result.count++] = (struct walk_frame){0, IMAGE_UNKNOWN};
    return result;
}
