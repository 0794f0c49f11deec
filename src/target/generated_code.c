#include "target/generated_code.h"

#include "base/clock.h"

void generated_code_deinit(struct generated_code *code)
{
    vector_deinit(&code->answered);
    map_deinit(&code->unsure);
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
    if (!code->answered.count ||
        (thread->process->pid == code->reader.pid && code->capture_ns < code->reader.after_ns))
        return;
    VECTOR_EACH(query, &code->answered)
        rule_cache_forget_query(code->cache, *query);
    code->answered.count = 0;
    map_deinit(&code->unsure);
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
    enum generated_verdict verdict =
        generated_rows_find(&process->generated, &question, &answer->row);
    if (verdict != GENERATED_SURE)
        map_set(&code->unsure, code_address_inside(query.address), true);
    bool has_row = verdict == GENERATED_LIKELY || verdict == GENERATED_SURE;
    if (!has_row)
        row_copy(&answer->row, arch->frame_pointer_row);
    bool is_by_fp = !has_row || answer->row.cfa.base == arch->fp;
    answer->origin = is_by_fp ? ROW_FROM_FRAME_POINTER : ROW_INFERRED;
    /* The stack cannot show that a return address in a register is passed over. */
    bool is_beyond_proof = !has_row && !query.address.is_return && arch_has_link_register(arch);
    answer->verdict =
        is_beyond_proof || verdict == GENERATED_FRAMELESS ? WALK_NO_RULE : WALK_ONWARD;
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

/* A step that skips a caller passes over the address that returns to it, besides the one that it
 * takes. A stack may be executable too, but its addresses are no return addresses. */
static bool may_skip_a_caller(const struct generated_code *code, const struct frame_place *place,
                              struct memory *memory)
{
    const struct arch *arch = code->images->system->arch;
    const struct address_space *space = &code->thread->process->space;
    const struct code_region *own = address_space_find(space, place->sp);
    unsigned count = 0;
    for (uint64_t at = place[0].sp, word; at < place[1].sp && count <= 1; at += sizeof word) {
        if (!memory_read(memory, at + arch->cfa_above_sp, &word, sizeof word))
            return true;
        const struct code_region *region =
            address_space_find(space, (word & arch->code_address_mask) - 1);
        count += region && region != own;
    }
    return count > 1;
}

size_t generated_code_check(const struct generated_code *code, const struct stack *stack,
                            struct memory *memory)
{
    for (size_t i = 0; i + 1 < stack->count; i++) {
        const struct walk_frame *frame = &stack->frames[i];
        if (map_get(&code->unsure, frame->link_address) != MAP_ABSENT &&
            images_get(code->images, frame->image)->kind == IMAGE_OF_JIT &&
            may_skip_a_caller(code, &stack->places[i], memory))
            return i + 1;
    }
    return stack->count;
}
