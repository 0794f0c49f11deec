/* A walk takes quick steps, which follow only the stack and frame pointers, for as long as it can.
 * If a row then needs a register that they forgot, it goes back and takes them again in full. */
#include "unwind/walk.h"

#include "base/search.h"

/* Steps that move to another stack, or stay in place, may not make progress. A loop has more. */
enum { MAX_STEPS_BACKWARD = 64 };

enum { SHORTEST_VECTOR = 2, LONGEST_VECTOR = 32 }; /* in words */

/* Where a walk is: in a frame that is not yet on the stack. */
struct position {
    uint64_t pc, sp, fp;
    size_t depth;
    bool has_fp;
    bool is_return;
    bool is_by_table; /* a row of the binary's own led here */
};

/* Where frames go. Its form is a constant wherever it is inlined, so each has its own hot loop. */
struct output {
    enum output_form { AS_FRAMES, AS_PLACED_FRAMES, AS_ADDRESSES } form;
    union {
        struct walk_frame *frames;
        void **addresses;
    };
    size_t capacity;
    uint64_t into_call; /* what to take from a return address */
    struct frame_place *places;
};

struct walk {
    const struct walker *walker;
    struct memory *memory;
    struct position here;
    const struct registers *registers; /* here; NULL if quick steps have forgotten most of them */
    struct position complete;          /* the last position that forgot no register */
    const struct registers *complete_registers;
    size_t full_steps_until; /* a depth */
    unsigned steps_backward;
    size_t under_thrower;  /* the depth of the caller of a frame that may enter a handler; or 0 */
    size_t under_bad_call; /* the depth of the caller of a bad address; or 0 */
    size_t count;
    uint64_t last_sp;
    bool has_assumed_row;
    struct registers partial_room, complete_room; /* for what full steps find */
};

const struct code_region *code_region_find(const struct code_region *regions, size_t count,
                                           uint64_t address)
{
    size_t before = count_at_most(regions, count, start, address);
    return before && address < regions[before - 1].end ? &regions[before - 1] : NULL;
}

static inline const struct code_region *find_region(const struct walker *walker, uint64_t address)
{
    const struct code_region *region =
        code_region_find(walker->regions, walker->region_count, address);
    if (region || !walker->find_region)
        return region;
    return walker->find_region(walker->source.context, address);
}

static inline struct rule_query query_at(const struct code_region *region, uint64_t pc,
                                         bool is_return)
{
    return (struct rule_query){region->image, {pc - region->load_bias, is_return}};
}

static inline struct position position_at(const struct arch *arch,
                                          const struct registers *registers, bool is_return)
{
    return (struct position){
        .pc = registers->pc,
        .sp = registers->value[arch->sp],
        .fp = registers->value[arch->fp],
        .has_fp = registers->known >> arch->fp & 1,
        .is_return = is_return,
    };
}

static inline struct frame_place place_of(const struct position *position)
{
    return (struct frame_place){position->pc, position->sp, position->has_fp ? position->fp : 0};
}

static ALWAYS_INLINE void put_frame(struct output output, size_t depth, struct frame_place place,
                                    struct rule_query query, bool is_after_call, uint8_t origin)
{
    if (output.form == AS_PLACED_FRAMES && output.places)
        output.places[depth] = place;
    if (output.form != AS_ADDRESSES)
        output.frames[depth] =
            (struct walk_frame){query.address.link_address - is_after_call, query.image, origin};
    else
        output.addresses[depth] = (void *)(place.pc - (is_after_call ? output.into_call : 0));
}

/* What quick steps keep at hand. Its stack and frame pointers count from the window's start. */
struct stride {
    uint64_t pc, sp, fp;
    size_t depth;
    struct quick_rule *rule; /* of the last step */
    struct rule_cache *cache;
    const uint8_t *window;
    uint64_t window_start, last_word;
    uint64_t address_mask;
    bool has_assumed_row;
};

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Stays in place, and returns false, before anything out of the ordinary. */
static ALWAYS_INLINE bool take_quick_step(struct stride *stride, const struct code_region *region,
                                          bool is_return, struct output output)
{
    struct rule_query query = query_at(region, stride->pc, is_return);
    struct quick_rule *rule = rule_cache_find_next(stride->cache, stride->rule, query);
    if (!LIKELY(rule && rule->is_quick && stride->depth < output.capacity))
        return false;
    uint64_t base = LIKELY(!rule->is_from_fp) ? stride->sp : stride->fp;
    uint64_t return_at = base + rule->return_offset, sp = base + rule->sp_offset;
    if (!LIKELY(return_at <= stride->last_word && (int64_t)sp > (int64_t)stride->sp))
        return false;
    struct frame_place place = {stride->pc, stride->window_start + stride->sp,
                                stride->window_start + stride->fp};
    if (rule->restores_fp) {
        uint64_t fp_at = base + rule->fp_offset;
        if (!LIKELY(fp_at <= stride->last_word))
            return false;
        stride->fp = word_at(stride->window + fp_at) - stride->window_start;
    }
    put_frame(output, stride->depth++, place, query, is_return, rule->origin);
    stride->pc = word_at(stride->window + return_at) & stride->address_mask;
    stride->sp = sp;
    stride->rule = rule;
    if (output.form != AS_ADDRESSES && !LIKELY(rule->origin != ROW_FROM_FRAME_POINTER))
        stride->has_assumed_row = true;
    return true;
}

static inline bool is_in_region(const struct code_region *region, uint64_t address)
{
    return address >= region->start && address < region->end;
}

/* The hot loop, which calls nothing. Stacks mostly go back and forth between two regions. Returns
 * true if it stops only because it has left both. */
static ALWAYS_INLINE bool stride_within(struct stride *stride, const struct code_region *region,
                                        const struct code_region *other, struct output output)
{
    do {
        if (!LIKELY(is_in_region(region, stride->pc - 1))) {
            const struct code_region *left = region;
            region = other;
            other = left;
            if (!is_in_region(region, stride->pc - 1))
                return true;
        }
    } while (take_quick_step(stride, region, true, output));
    return false;
}

static ALWAYS_INLINE void stride_on(struct stride *stride, const struct walker *walker,
                                    bool is_return, struct output output)
{
    struct code_region recent[2] = {0};
    for (unsigned turn = 0;; turn ^= 1, is_return = true) {
        const struct code_region *found = find_region(walker, stride->pc - is_return);
        if (!found || (!is_return && !take_quick_step(stride, found, false, output)))
            return;
        recent[turn] = *found;
        if (!stride_within(stride, &recent[turn], &recent[turn ^ 1], output))
            return;
    }
}

static ALWAYS_INLINE void take_quick_steps(struct walk *walk, struct output output)
{
    const struct memory *memory = walk->memory;
    struct position *here = &walk->here;
    if (!memory_in_window(memory, here->sp, ARCH_WORD_SIZE) || !here->has_fp)
        return;
    struct stride stride = {
        .pc = here->pc,
        .sp = here->sp - memory->start,
        .fp = here->fp - memory->start,
        .depth = here->depth,
        .rule = &walk->walker->cache->start,
        .cache = walk->walker->cache,
        .window = memory->bytes,
        .window_start = memory->start,
        .last_word = memory->size - ARCH_WORD_SIZE,
        .address_mask = walk->walker->arch->code_address_mask,
    };
    stride_on(&stride, walk->walker, here->is_return, output);
    if (stride.depth == here->depth)
        return;
    here->pc = stride.pc;
    here->sp = stride.sp + stride.window_start;
    here->fp = stride.fp + stride.window_start;
    here->depth = stride.depth;
    here->is_return = true;
    here->is_by_table = stride.rule->origin == ROW_FROM_TABLE;
    walk->registers = NULL;
    walk->has_assumed_row |= stride.has_assumed_row;
}

static void recall_registers(struct walk *walk, struct registers *registers)
{
    const struct arch *arch = walk->walker->arch;
    registers->pc = walk->here.pc;
    registers->value[arch->sp] = walk->here.sp;
    registers->value[arch->fp] = walk->here.fp;
    registers->known = 1U << arch->sp | 1U << arch->fp;
    walk->registers = registers;
}

/* Moves to the caller by a whole row; or back, if that needs a register that was forgotten. */
static enum walk_end apply(struct walk *walk, uint64_t load_bias, const struct row *row,
                           enum row_origin origin)
{
    const struct arch *arch = walk->walker->arch;
    size_t depth = walk->here.depth;
    bool is_complete = depth == walk->complete.depth;
    bool is_assumed = origin == ROW_FROM_FRAME_POINTER;
    if (!walk->registers)
        recall_registers(walk, &walk->partial_room);
    struct step step = {arch, walk->registers, walk->memory, load_bias};
    struct registers caller;
    enum walk_end end = step_apply(&step, row, &caller);
    if (end == WALK_NO_REGISTER && !is_complete) {
        walk->here = walk->complete;
        walk->registers = walk->complete_registers;
        walk->full_steps_until = depth + 1;
        return WALK_ONWARD;
    }
    if (end != WALK_ONWARD)
        return end;
    if (caller.value[arch->sp] <= walk->here.sp &&
        (is_assumed || ++walk->steps_backward > MAX_STEPS_BACKWARD))
        return WALK_NO_PROGRESS;

    walk->here = position_at(arch, &caller, !row->is_signal_frame);
    walk->here.depth = depth + 1;
    walk->here.is_by_table = origin == ROW_FROM_TABLE;
    if (!walk->under_thrower && origin == ROW_FROM_TABLE && row_may_enter_handler(row))
        walk->under_thrower = depth + 1;
    walk->registers =
        memcpy(is_complete ? &walk->complete_room : &walk->partial_room, &caller, sizeof caller);
    if (is_complete) {
        walk->complete = walk->here;
        walk->complete_registers = walk->registers;
    }
    return WALK_ONWARD;
}

/* After a call through a bad pointer nothing has run, so the frame is as at any function's entry.
 * A wild return or jump leaves the stack aligned otherwise, or no return address on it. */
static enum walk_end leave_bad_call(struct walk *walk)
{
    const struct arch *arch = walk->walker->arch;
    walk->under_bad_call = walk->count;
    if ((walk->here.sp + arch->entry_row->cfa.offset) % arch->stack_alignment)
        return WALK_NO_CODE;
    return apply(walk, 0, arch->entry_row, ROW_INFERRED);
}

/* A zero return address is how some threads mark their root, but it is also what a wrong rule is
 * likely to find, so it counts only on the word of the code's author. */
static ALWAYS_INLINE enum walk_end step_outside_code(struct walk *walk, struct output output)
{
    const struct walker *walker = walk->walker;
    const struct position *here = &walk->here;
    if (here->is_return)
        return here->pc == 0 && here->is_by_table ? WALK_ROOT : WALK_BAD_RETURN;
    bool is_bad =
        walker->is_bad_address && walker->is_bad_address(walker->source.context, here->pc);
    /* As a running address, an interrupted instruction needs no image. */
    if (!is_bad && output.form != AS_ADDRESSES)
        return WALK_NO_CODE;
    if (here->depth == output.capacity)
        return is_bad ? WALK_TOO_DEEP : WALK_NO_CODE;
    put_frame(output, walk->count++, place_of(here), (struct rule_query){0, {here->pc}}, false,
              ROW_INFERRED);
    walk->last_sp = here->sp;
    return is_bad ? leave_bad_call(walk) : WALK_NO_CODE;
}

static ALWAYS_INLINE enum walk_end take_full_step(struct walk *walk, struct output output)
{
    const struct walker *walker = walk->walker;
    const struct position *here = &walk->here;
    walk->count = here->depth;
    const struct code_region *region = find_region(walker, here->pc - here->is_return);
    if (!region)
        return step_outside_code(walk, output);
    struct rule_query query = query_at(region, here->pc, here->is_return);
    const struct quick_rule *rule = rule_cache_find(walker->cache, query);
    if (!rule)
        rule = rule_cache_learn(walker->cache, walker->arch, &walker->source, query);
    if (rule->verdict == WALK_BAD_RETURN)
        return WALK_BAD_RETURN;
    if (here->depth == output.capacity)
        return WALK_TOO_DEEP;
    put_frame(output, here->depth, place_of(here), query, here->is_return && !rule->is_synthetic,
              rule->origin);
    walk->count++;
    walk->last_sp = here->sp;
    walk->has_assumed_row |= rule->origin == ROW_FROM_FRAME_POINTER;
    if (rule->verdict != WALK_ONWARD)
        return rule->verdict;
    const struct row_answer *answer = rule_cache_answer(walker->cache, &walker->source, query);
    return apply(walk, region->load_bias, &answer->row, answer->origin);
}

/* Sets each field by itself: zeroing the whole struct first costs as much as several frames. */
static inline void walk_init(struct walk *walk, const struct walker *walker,
                             const struct registers *registers, struct memory *memory,
                             bool is_return)
{
    walk->walker = walker;
    walk->memory = memory;
    walk->here = walk->complete = position_at(walker->arch, registers, is_return);
    walk->registers = walk->complete_registers = registers;
    walk->full_steps_until = walk->under_thrower = walk->under_bad_call = walk->steps_backward = 0;
    walk->last_sp = walk->here.sp;
    walk->has_assumed_row = false;
}

static bool is_same_frame(struct output output, size_t a, size_t b)
{
    if (output.form == AS_ADDRESSES)
        return output.addresses[a] == output.addresses[b];
    return output.frames[a].link_address == output.frames[b].link_address &&
           output.frames[a].image == output.frames[b].image;
}

/* A function that is about to enter a handler seems to return to the handler's frame, but at the
 * wrong place on the stack. If the walk goes on from there by chance, it meets that frame again. */
static enum walk_end check_thrower(struct walk *walk, struct output output, enum walk_end end)
{
    for (size_t depth = walk->under_thrower + 1; depth < walk->count; depth++) {
        if (is_same_frame(output, walk->under_thrower, depth)) {
            walk->count = walk->under_thrower;
            return WALK_BAD_RETURN;
        }
    }
    return end;
}

static ALWAYS_INLINE enum walk_end run(struct walk *walk, struct output output)
{
    enum walk_end end;
    do {
        if (walk->here.depth >= walk->full_steps_until)
            take_quick_steps(walk, output);
        end = take_full_step(walk, output);
    } while (end == WALK_ONWARD);
    if (!LIKELY(!walk->under_bad_call) && walk->count == walk->under_bad_call &&
        end != WALK_TOO_DEEP)
        return WALK_NO_CODE;
    return LIKELY(!walk->under_thrower) ? end : check_thrower(walk, output, end);
}

static ALWAYS_INLINE enum walk_end fill_stack(const struct walker *walker,
                                              const struct registers *registers,
                                              struct memory *memory, struct stack *stack,
                                              enum output_form form)
{
    struct walk walk;
    walk_init(&walk, walker, registers, memory, false);
    enum walk_end end = run(
        &walk,
        (struct output){form, {.frames = stack->frames}, stack->capacity, .places = stack->places});
    stack->count = walk.count;
    stack->last_sp = walk.last_sp;
    stack->end = place_of(&walk.here);
    stack->ends_at_zero = walk.here.pc == 0;
    stack->has_assumed_row = walk.has_assumed_row;
    return end;
}

/* With stack pointers or without, which costs a test for each frame. */
static __attribute__((noinline)) enum walk_end walk_frames(const struct walker *walker,
                                                           const struct registers *registers,
                                                           struct memory *memory,
                                                           struct stack *stack)
{
    return fill_stack(walker, registers, memory, stack, AS_PLACED_FRAMES);
}

static uint64_t hash_frames(const struct stack *stack)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < stack->count; i++)
        hash = hash_number(hash + stack->frames[i].link_address) + stack->frames[i].image;
    return hash;
}

/* Each thread chooses the length of its scalable vectors, and the kernel seldom tells. But there
 * are few lengths, and a wrong one loses the way. So one counts if it leads to a sure root, and no
 * other does so through different frames. Returns 0 if none does. */
static uint64_t deduce_vector_length(const struct walker *walker, struct registers registers,
                                     struct memory *memory, struct stack *stack)
{
    uint64_t found = 0, found_hash = 0;
    for (uint64_t words = SHORTEST_VECTOR; words <= LONGEST_VECTOR; words *= 2) {
        registers_set(walker->arch, &registers, walker->arch->vector_length, words);
        if (walk_frames(walker, &registers, memory, stack) != WALK_ROOT || stack->ends_at_zero)
            continue;
        if (found && hash_frames(stack) != found_hash)
            return 0;
        found = words;
        found_hash = hash_frames(stack);
    }
    return found;
}

static __attribute__((noinline)) enum walk_end
walk_deducing_length(const struct walker *walker, const struct registers *registers,
                     struct memory *memory, struct stack *stack)
{
    const struct arch *arch = walker->arch;
    if (!arch->vector_length || registers_get(arch, registers, arch->vector_length, &(uint64_t){0}))
        return WALK_NO_REGISTER;
    struct registers completed = *registers;
    uint64_t words = deduce_vector_length(walker, completed, memory, stack);
    if (words)
        registers_set(arch, &completed, arch->vector_length, words);
    return walk_frames(walker, &completed, memory, stack);
}

enum walk_end walk(const struct walker *walker, const struct registers *registers,
                   struct memory *memory, struct stack *stack)
{
    enum walk_end end = LIKELY(!stack->places)
                            ? fill_stack(walker, registers, memory, stack, AS_FRAMES)
                            : walk_frames(walker, registers, memory, stack);
    return LIKELY(end != WALK_NO_REGISTER) ? end
                                           : walk_deducing_length(walker, registers, memory, stack);
}

enum walk_end walk_addresses(const struct walker *walker, const struct registers *registers,
                             struct memory *memory, struct address_stack *stack)
{
    struct walk walk;
    walk_init(&walk, walker, registers, memory, stack->starts_at_return);
    enum walk_end end = run(&walk, (struct output){AS_ADDRESSES,
                                                   {.addresses = stack->addresses},
                                                   stack->capacity,
                                                   stack->is_inside_calls});
    stack->count = walk.count;
    stack->ends_at_zero = walk.here.pc == 0;
    return end;
}
