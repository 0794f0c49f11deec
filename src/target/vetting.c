#include "target/vetting.h"

/* To audit every function would multiply the cost of a large program's samples. So audits are paid
 * for, in bytes of code. A small file has a grant, which gets its functions audited at first sight.
 * Beyond that, each stack earns some credit, which goes to functions that keep being sampled.
 * A leaf may overdraw it, since wrong rows are mostly those of assembly that calls nothing. */
enum { SMALL_CODE = 128 << 10, GRANT = 12 << 10, CREDIT_PER_STACK = 2 };
enum { MOST_CREDIT = 16 << 10, OVERDRAFT = 16 << 10 };

/* How often a call must be met in one round of stacks, by whether it proves its step. */
enum { ROUND = 1024, OFTEN_IF_PROVEN = 16, OFTEN_IF_UNPROVEN = 8 };

/* The low bits of a step. */
enum { STEP_FIT = 3, STEP_IS_AUDITED = 4, STEP_FACTS = 7 };

void vetting_init(struct vetting *vetting, const struct images *images, struct rule_cache *cache)
{
    *vetting =
        (struct vetting){images, cache, xcalloc(1 << VETTING_STEP_BITS, sizeof *vetting->steps)};
}

void vetting_deinit(struct vetting *vetting)
{
    free(vetting->steps);
    map_deinit(&vetting->grants);
    vector_deinit(&vetting->passed);
}

static struct binary *binary_of(const struct vetting *vetting, const struct walk_frame *frame)
{
    return images_get(vetting->images, frame->image)->binary;
}

/* NULL unless the frame's row is a table's. */
static struct binary *binary_to_audit(const struct vetting *vetting, const struct walk_frame *frame)
{
    return frame->origin == ROW_FROM_TABLE ? binary_of(vetting, frame) : NULL;
}

/* A wrong row shows only later, so any function that the walk passed may be to blame. The innermost
 * goes first: after it, the frames may be none. */
bool vetting_correct_a_row(struct vetting *vetting, const struct walk_frame *frames, size_t count)
{
    for (const struct walk_frame *frame = frames; frame != frames + count; frame++) {
        struct binary *binary = binary_to_audit(vetting, frame);
        if (binary && binary_audit(binary, frame->link_address)) {
            rule_cache_forget(vetting->cache, frame->image);
            return true;
        }
    }
    return false;
}

bool vetting_confirms(const struct vetting *vetting, const struct walk_frame *frame)
{
    struct binary *binary = binary_to_audit(vetting, frame);
    return binary ? binary_confirms(binary, frame->link_address)
                  : frame->origin == ROW_INFERRED || frame->origin == ROW_CORRECTED;
}

/* Counts the call that led to the frame, since that has one address and the frame has many. */
static bool is_met_often(struct vetting *vetting, const struct walk_frame *frame, enum call_fit fit)
{
    uint64_t hash = hash_number(frame[1].link_address + frame[1].image);
    uint8_t *count = &vetting->meetings[hash >> (64 - VETTING_MEETING_BITS)];
    *count += *count < UINT8_MAX;
    return *count >= (fit == CALL_FITS ? OFTEN_IF_PROVEN : OFTEN_IF_UNPROVEN);
}

static uint32_t grant_left(struct vetting *vetting, const struct walk_frame *frame)
{
    uint32_t left = map_get(&vetting->grants, frame->image);
    if (left != MAP_ABSENT)
        return left;
    const GElf_Phdr *code =
        elf_file_segment_at(binary_file(binary_of(vetting, frame)), frame->link_address);
    return map_intern(&vetting->grants, frame->image,
                      code && code->p_filesz <= SMALL_CODE ? GRANT : 0);
}

enum audit { AUDIT_PUT_OFF, AUDIT_PASSED, AUDIT_CORRECTED };

static enum audit audit_on_credit(struct vetting *vetting, const struct walk_frame *frame,
                                  uint64_t *step, int64_t overdraft)
{
    struct binary *binary = binary_to_audit(vetting, frame);
    if (!binary || *step & STEP_IS_AUDITED)
        return AUDIT_PASSED;
    uint32_t grant = grant_left(vetting, frame), cost;
    if (!grant && !(is_met_often(vetting, frame, *step & STEP_FIT) && vetting->credit > -overdraft))
        return AUDIT_PUT_OFF;
    bool has_corrected = binary_audit_function(binary, frame->link_address, &cost);
    if (grant)
        map_set(&vetting->grants, frame->image, grant - MIN(cost, grant));
    else
        vetting->credit -= cost;
    *step |= STEP_IS_AUDITED;
    if (has_corrected)
        rule_cache_forget(vetting->cache, frame->image);
    return has_corrected ? AUDIT_CORRECTED : AUDIT_PASSED;
}

/* After a signal, and in longjmp or a throw, the next frame has not called this one. */
static bool may_lack_call(struct binary *binary, uint64_t link_address)
{
    const struct arch *arch = binary_file(binary)->arch;
    struct row_answer answer = {0};
    binary_find_row(binary, (struct code_address){link_address}, &answer);
    const struct row *row = &answer.row;
    return row->is_signal_frame || row_may_enter_handler(row) ||
           (row->cfa.kind == RULE_SUM && row->cfa.base != arch->sp && row->cfa.base != arch->fp);
}

/* A frame without an image is a bad address. Generated code may be entered by a patch that the
 * caller's file does not show. */
static enum call_fit judge_step(const struct vetting *vetting, const struct walk_frame *callee)
{
    const struct walk_frame *caller = callee + 1;
    struct binary *from = binary_of(vetting, caller), *to = binary_of(vetting, callee);
    if (!from || (!to && callee->image != IMAGE_UNKNOWN))
        return CALL_MAY_FIT;
    enum call_fit fit =
        binary_call_fit(from, caller->link_address + 1, from == to ? callee->link_address : 0);
    return fit == CALL_MISSES && to && may_lack_call(to, callee->link_address) ? CALL_MAY_FIT : fit;
}

static uint64_t mix(uint64_t hash, uint64_t number)
{
    hash = hash_number(hash + number);
    return hash ^ hash >> 32;
}

static uint64_t *find_step(struct vetting *vetting, const struct walk_frame *callee)
{
    uint64_t hash = mix(0, map_pair(callee[0].image, callee[1].image));
    hash = mix(mix(hash, callee[0].link_address), callee[1].link_address);
    uint64_t *step = &vetting->steps[hash >> (64 - VETTING_STEP_BITS)];
    if ((*step ^ hash) > STEP_FACTS)
        *step = (hash & ~(uint64_t)STEP_FACTS) | judge_step(vetting, callee);
    return step;
}

/* Code can get to a function in ways that no search finds. So a call that misses is excused if the
 * rows that led to it are beyond doubt. */
static bool is_excused(const struct vetting *vetting, const struct walk_frame *frames, size_t count)
{
    bool is_excused = binary_of(vetting, &frames[count - 1]);
    for (size_t i = count; is_excused && i--;)
        is_excused = vetting_confirms(vetting, &frames[i]);
    return is_excused;
}

/* How many of its outermost frames the stack has in common with those that passed. */
static size_t count_shared(const struct vetting *vetting, const struct stack *stack)
{
    size_t count = MIN(stack->count, vetting->passed.count);
    /* Inner frames differ most, and memcmp is far quicker than a loop. */
    for (size_t skip = 1; count; count -= MIN(skip, count), skip *= 2)
        if (memcmp(stack->frames + stack->count - count,
                   vetting->passed.items + vetting->passed.count - count,
                   count * sizeof *stack->frames) == 0)
            break;
    return count;
}

static void remember(struct vetting *vetting, const struct stack *stack, size_t count)
{
    vetting->passed.count = 0;
    vector_reserve(&vetting->passed, count);
    vetting->passed.count = count;
    memcpy(vetting->passed.items, stack->frames + stack->count - count,
           count * sizeof *stack->frames);
}

bool vetting_check(struct vetting *vetting, const struct stack *stack, size_t *sound_count)
{
    const struct walk_frame *frames = stack->frames;
    *sound_count = stack->count;
    vetting->credit = MIN(vetting->credit + CREDIT_PER_STACK, MOST_CREDIT);
    if (++vetting->stack_count % ROUND == 0)
        memset(vetting->meetings, 0, sizeof vetting->meetings);
    size_t shared = count_shared(vetting, stack), settled = stack->count;
    if (shared == stack->count)
        return true;
    for (size_t i = 0; i + MAX(shared, 1) < stack->count; i++) {
        uint64_t *step = find_step(vetting, &frames[i]);
        bool misses = (*step & STEP_FIT) == CALL_MISSES;
        if (misses && vetting_correct_a_row(vetting, frames, i + 1))
            return false;
        if (misses && !is_excused(vetting, frames, i + 1)) {
            *sound_count = i + 1;
            return true;
        }
        enum audit audit = audit_on_credit(vetting, &frames[i], step, i == 0 ? OVERDRAFT : 0);
        if (audit == AUDIT_CORRECTED)
            return false;
        if (misses || audit == AUDIT_PUT_OFF)
            settled = stack->count - (i + 1);
    }
    remember(vetting, stack, settled);
    return true;
}
