#include "target/generated_code.h"

#include "base/clock.h"
#include "target/rival_callers.h"
#include "target/unpacked_code.h"

/* A doubt is a sum of these. */
enum {
    DOUBT_ROW = 1,       /* it may not be that of the code that ran */
    DOUBT_CALLER_SP = 2, /* no return shows what stack pointer the caller gets */
    DOUBT_SWAP = 4,      /* the code seems to be what ran, but has seldom been read */
    DOUBT_SIZE_UNIT =
        8, /* times the frame's size by its code, where a frame pointer is preferred */
};

void generated_code_deinit(struct generated_code *code)
{
    vector_deinit(&code->answered);
    map_deinit(&code->doubts);
    map_deinit(&code->other_sizes);
}

static void end_round(struct generated_code *code)
{
    VECTOR_EACH(query, &code->answered)
        rule_cache_forget_query(code->cache, *query);
    code->answered.count = 0;
    map_deinit(&code->doubts);
    map_deinit(&code->other_sizes);
}

/* A thread whose stack is read as it is walked is asleep, stopped or in a core, and so still in the
 * code that it was in. */
static uint64_t capture_time(const struct thread *thread, const struct capture *capture)
{
    return system_window_shows(&capture->stack) || !thread->event_ns ? UINT64_MAX
                                                                     : thread->event_ns;
}

/* A child has the image of the code that it inherited, but may have changed its own copy. */
void generated_code_begin(struct generated_code *code, const struct thread *thread,
                          const struct capture *capture)
{
    code->thread = thread;
    code->capture_ns = capture_time(thread, capture);
    code->reader.tid = thread->tid;
    if (code->answered.count &&
        (thread->process->pid != code->reader.pid || code->capture_ns >= code->reader.after_ns))
        end_round(code);
}

void generated_code_prefer_fp(struct generated_code *code, bool prefers_fp)
{
    end_round(code);
    code->prefers_fp = prefers_fp;
}

/* Reading a page once for all the captures that are waiting is what keeps this cheap. */
static void begin_round(struct generated_code *code)
{
    const struct thread *thread = code->thread;
    struct process *process = thread->process;
    if (code->capture_ns >= process->code_read_ns)
        process->code_read_ns = clock_now_ns();
    code->reader = (struct code_reader){code->images->system, process->pid, thread->tid,
                                        process->code_read_ns};
}

/* Whether the frame ends as one with a frame pointer does. */
static bool could_keep_fp(const struct arch *arch, const struct row *row)
{
    struct rule saved = row_rule(row, arch->fp),
                usual = row_rule(arch->frame_pointer_row, arch->fp);
    return row->cfa.kind == RULE_SUM && row->cfa.base == arch->sp &&
           row->cfa.offset < INT32_MAX / DOUBT_SIZE_UNIT && usual.kind == RULE_LOAD &&
           rule_equal(&saved, &usual);
}

static void find_generated_row(struct generated_code *code, struct rule_query query,
                               struct row_answer *answer)
{
    const struct arch *arch = code->images->system->arch;
    struct process *process = code->thread->process;
    if (!code->answered.count)
        begin_round(code);
    vector_push(&code->answered, query);
    struct generated_question question = {&code->reader, &process->space, query.address,
                                          code->capture_ns};
    struct generated_verdict verdict =
        generated_rows_find(&process->generated, &question, &answer->row);
    bool has_row = verdict.kind >= FORWARD_FRAMED;
    static const uint32_t doubts[] = {
        [CODE_UNSURE] = DOUBT_ROW, [CODE_SEEN_SAME] = DOUBT_SWAP, [CODE_STEADY] = 0};
    uint32_t doubt =
        doubts[verdict.trust] + (verdict.kind == FORWARD_DECIDED ? 0 : DOUBT_CALLER_SP);
    if (verdict.other_size)
        map_set(&code->other_sizes, code_address_inside(query.address), verdict.other_size);
    if (has_row && code->prefers_fp && query.address.is_return && could_keep_fp(arch, &answer->row))
        doubt += DOUBT_SIZE_UNIT * answer->row.cfa.offset;
    if (doubt)
        map_set(&code->doubts, code_address_inside(query.address), doubt);
    if (!has_row || doubt >= DOUBT_SIZE_UNIT)
        row_copy(&answer->row, arch->frame_pointer_row);
    answer->origin =
        !has_row || answer->row.cfa.base == arch->fp ? ROW_FROM_FRAME_POINTER : ROW_INFERRED;
    /* The stack cannot show that a return address in a register is passed over. */
    bool is_beyond_proof = !has_row && !query.address.is_return && arch_has_link_register(arch);
    answer->verdict =
        is_beyond_proof || verdict.kind == FORWARD_FRAMELESS ? WALK_NO_RULE : WALK_ONWARD;
}

void generated_code_find_row(void *context, uint32_t image, struct code_address address,
                             struct row_answer *answer)
{
    struct generated_code *code = context;
    if (images_get(code->images, image)->kind == IMAGE_OF_JIT &&
        system_has_memory(code->images->system))
        find_generated_row(code, (struct rule_query){image, address}, answer);
    else
        images_find_row(code->images, image, address, answer);
}

static bool is_generated(const struct generated_code *code, const struct walk_frame *frame)
{
    return images_get(code->images, frame->image)->kind == IMAGE_OF_JIT;
}

bool generated_code_find_file(const struct generated_code *code, const struct stack *stack)
{
    const struct walk_frame *last = stack->count ? &stack->frames[stack->count - 1] : NULL;
    return last && is_generated(code, last) &&
           unpacked_code_adopt(code->thread, last->link_address);
}

static uint32_t doubt_of(const struct generated_code *code, const struct walk_frame *frame)
{
    uint32_t doubt = is_generated(code, frame) ? map_get(&code->doubts, frame->link_address) : 0;
    return doubt == MAP_ABSENT ? 0 : doubt;
}

/* Whether the frame's row counts from a stack pointer that its callee only assumed. */
static bool has_unsure_sp(const struct generated_code *code, const struct stack *stack, size_t at)
{
    const struct walk_frame *frame = &stack->frames[at];
    return at && frame->origin == ROW_INFERRED && is_generated(code, frame) &&
           doubt_of(code, frame - 1) & DOUBT_CALLER_SP;
}

bool generated_code_may_need_fp(const struct generated_code *code, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].origin == ROW_INFERRED && is_generated(code, &stack->frames[i]))
            return true;
    return false;
}

/* Counts the addresses of code in a frame, up to two. A stack may be executable too, but its
 * addresses are no return addresses. Nor is the frame's own, which a callee may have moved. */
static unsigned count_returns(const struct generated_code *code, struct frame_place place,
                              uint64_t end, struct memory *memory)
{
    const struct arch *arch = code->images->system->arch;
    const struct address_space *space = &code->thread->process->space;
    const struct code_region *own = address_space_find(space, place.sp);
    unsigned count = 0;
    for (uint64_t at = place.sp, word; at < end && count < 2; at += sizeof word) {
        if (!memory_read(memory, at + arch->cfa_above_sp, &word, sizeof word))
            return 2;
        word &= arch->code_address_mask;
        const struct code_region *region = address_space_find(space, word - 1);
        count += region && region != own && !(code->prefers_fp && word == place.pc);
    }
    return count;
}

/* Whether a frame that was left by a preferred frame pointer has just the size that its code says:
 * then this runtime keeps them. */
static bool shows_fp(const struct generated_code *code, const struct stack *stack, size_t at)
{
    return stack->places[at + 1].sp - stack->places[at].sp ==
           doubt_of(code, &stack->frames[at]) / DOUBT_SIZE_UNIT;
}

/* Where the frame would end if the largest code that was seen in its place had been running. */
static uint64_t furthest_end(const struct generated_code *code, const struct stack *stack,
                             size_t at)
{
    uint32_t size = map_get(&code->other_sizes, stack->frames[at].link_address);
    return MAX(stack->places[at + 1].sp, size == MAP_ABSENT ? 0 : stack->places[at].sp + size);
}

/* A step that skips a caller passes over the address that returns to it, besides the one that it
 * takes. */
static bool is_borne_out(struct generated_code *code, const struct stack *stack, size_t at,
                         bool keeps_fp, struct memory *memory)
{
    uint32_t doubt = doubt_of(code, &stack->frames[at]), size = doubt / DOUBT_SIZE_UNIT;
    const struct frame_place *place = &stack->places[at];
    struct caller_search search = {
        code->thread->process, &code->reader, code->cache, {generated_code_find_row, code}, memory};
    if (!caller_may_enter_generated(&search, place[1].pc))
        return false;
    if (size && keeps_fp)
        return place[1].sp - place->sp >= size &&
               !count_returns(code, *place, place[1].sp - size, memory);
    if (has_unsure_sp(code, stack, at))
        return false;
    if (size || doubt & DOUBT_ROW)
        return count_returns(code, *place, furthest_end(code, stack, at), memory) <= 1;
    return !(doubt & DOUBT_SWAP) || !caller_has_rival(&search, place->sp, place[1]);
}

size_t generated_code_check(struct generated_code *code, const struct stack *stack,
                            struct memory *memory)
{
    bool keeps_fp = false;
    for (size_t i = 0; code->prefers_fp && !keeps_fp && i + 1 < stack->count; i++)
        keeps_fp = shows_fp(code, stack, i);
    for (size_t i = 0; i + 1 < stack->count; i++)
        if (is_generated(code, &stack->frames[i]) &&
            !is_borne_out(code, stack, i, keeps_fp, memory))
            return i + 1;
    return stack->count;
}
