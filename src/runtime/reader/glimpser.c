#include "runtime/reader/glimpser.h"

#include <string.h>

#include "base/hash.h"

enum { TEXTS_END = 2 + 8 }; /* two zeros, and room to align what follows */

/* Its name and file come before it. */
struct remembered_call {
    uint64_t key;
    uint32_t line, text_size;
    uint32_t written_at;   /* in the part's texts, */
    uint64_t written_part; /* if it is this one */
};

static struct glimpsed_call *calls_of(struct glimpse_part *part)
{
    return (struct glimpsed_call *)(part + 1);
}

/* Whether the part still fits with one more call and its text, and leaves room for other parts. */
static bool has_room(const struct glimpser *glimpser, size_t text_size)
{
    size_t texts = glimpser->part->text_size + text_size + TEXTS_END;
    size_t used =
        (uint8_t *)(calls_of(glimpser->part) + glimpser->part->call_count + 1) - glimpser->bytes;
    size_t for_others = GLIMPSE_MOST_RUNTIMES * (sizeof(struct glimpse_part) + TEXTS_END);
    return glimpser->part->call_count < GLIMPSE_MOST_CALLS && texts <= sizeof glimpser->texts &&
           used + texts + for_others <= sizeof glimpser->bytes;
}

static struct remembered_call *remembered_before(struct glimpser *glimpser, size_t end)
{
    return (struct remembered_call *)(glimpser->remembered_calls + end) - 1;
}

static char *text_of(struct remembered_call *call)
{
    return (char *)call - call->text_size;
}

/* Returns where it ends. */
static size_t remember(struct glimpser *glimpser, uint64_t key, struct runtime_frame *frame)
{
    frame->function[RUNTIME_TEXT_SIZE - 1] = frame->file[RUNTIME_TEXT_SIZE - 1] = '\0';
    size_t name_size = strlen(frame->function) + 1, file_size = strlen(frame->file) + 1;
    size_t size = roundup(name_size + file_size, 8) + sizeof(struct remembered_call);
    if (glimpser->remembered_size + size > sizeof glimpser->remembered_calls) {
        memset(glimpser->remembered, 0, sizeof glimpser->remembered);
        glimpser->remembered_size = 0;
    }
    glimpser->remembered_size += size;
    struct remembered_call *call = remembered_before(glimpser, glimpser->remembered_size);
    *call = (struct remembered_call){key, frame->line, name_size + file_size};
    memcpy(text_of(call), frame->function, name_size);
    memcpy(text_of(call) + name_size, frame->file, file_size);
    return glimpser->remembered_size;
}

/* NULL if the call cannot be described. */
static struct remembered_call *recall(struct glimpse *glimpse, const struct interpreted_call *call)
{
    struct glimpser *glimpser = glimpse->glimpser;
    uint64_t key = hash_mix(hash_mix(glimpser->key_seed, call->function), call->stamp);
    key = hash_mix(key, call->position);
    uint32_t *end = &glimpser->remembered[key >> (64 - GLIMPSER_MEMORY_BITS)];
    if (*end && remembered_before(glimpser, *end)->key == key)
        return remembered_before(glimpser, *end);
    struct runtime_frame *frame = &glimpser->described;
    frame->function[0] = frame->file[0] = '\0';
    frame->line = 0;
    if (!glimpser->interpreter->describe(glimpse, call, frame) || glimpse->peek->has_failed)
        return NULL;
    *end = remember(glimpser, key, frame);
    return remembered_before(glimpser, *end);
}

bool glimpse_add(struct glimpse *glimpse, const struct interpreted_call *call)
{
    struct glimpser *glimpser = glimpse->glimpser;
    struct glimpse_part *part = glimpser->part;
    struct remembered_call *known = glimpse->peek->has_failed ? NULL : recall(glimpse, call);
    if (!known || !has_room(glimpser, known->text_size)) {
        part->end = known ? GLIMPSE_TOO_DEEP : GLIMPSE_UNSOUND;
        return false;
    }
    const char *text = text_of(known);
    if (known->written_part != glimpser->part_number) {
        known->written_part = glimpser->part_number;
        known->written_at = part->text_size;
        memcpy(glimpser->texts + part->text_size, text, known->text_size);
        part->text_size += known->text_size;
    }
    calls_of(part)[part->call_count++] =
        (struct glimpsed_call){call->anchor, call->mark, known->line, known->written_at, !*text};
    return true;
}

uint64_t *glimpse_memo(struct glimpse *glimpse, uint64_t key)
{
    struct glimpser *glimpser = glimpse->glimpser;
    return &glimpser->memos[hash_mix(glimpser->key_seed, key) >> (64 - GLIMPSER_MEMORY_BITS)];
}

/* Returns where the next part goes. */
static uint8_t *write_part(struct glimpse *glimpse, const struct runtime *runtime, uint8_t *at)
{
    struct glimpser *glimpser = glimpse->glimpser;
    struct glimpse_part *part = glimpser->part = (struct glimpse_part *)at;
    *part = (struct glimpse_part){glimpse->load_bias, runtime->language};
    glimpser->interpreter = runtime->interpreter;
    glimpser->part_number++;
    peek_resume(glimpse->peek);
    bool is_sound = runtime->interpreter->list_calls(glimpse) && !glimpse->peek->has_failed;
    if (!is_sound && part->end == GLIMPSE_WHOLE)
        part->end = GLIMPSE_UNSOUND;
    uint8_t *texts = (uint8_t *)(calls_of(part) + part->call_count);
    size_t size = part->text_size;
    part->text_size = roundup(size + 2, 8);
    memcpy(texts, glimpser->texts, size);
    memset(texts + size, 0, part->text_size - size);
    return texts + part->text_size;
}

struct glimpse_bytes glimpser_take(struct glimpser *glimpser, const struct glimpse_plan *plan,
                                   const struct glimpsed_thread *thread)
{
    uint8_t *end = glimpser->bytes;
    if (thread->pid == glimpser->pid)
        peek_restart_alike(&glimpser->peek, thread->memory);
    else
        peek_restart(&glimpser->peek, thread->memory);
    glimpser->pid = thread->pid;
    for (size_t i = 0; i < plan->count; i++) {
        const struct planned_runtime *planned = &plan->runtimes[i];
        struct glimpse glimpse = {
            .layout = planned->build.layout,
            .load_bias = planned->load_bias,
            .arch = thread->arch,
            .peek = &glimpser->peek,
            .registers = thread->registers,
            .sp = thread->registers->value[thread->arch->sp],
            .stack_end = thread->stack_end,
            .tid = thread->tid,
            .hint = &thread->hints->words[i],
            .glimpser = glimpser,
        };
        glimpser->key_seed = hash_mix(hash_mix(0, thread->pid), planned->load_bias + i);
        end = write_part(&glimpse, planned->build.runtime, end);
    }
    return (struct glimpse_bytes){glimpser->bytes, end - glimpser->bytes};
}

bool glimpse_find_part(struct glimpse_bytes glimpse, enum language language, uint64_t load_bias,
                       struct glimpse_view *view)
{
    struct glimpse_part part;
    for (size_t at = 0, size; glimpse.size - at >= sizeof part; at += size) {
        memcpy(&part, glimpse.bytes + at, sizeof part);
        size_t calls_size = part.call_count * sizeof(struct glimpsed_call);
        size = sizeof part + calls_size + part.text_size;
        if (size > glimpse.size - at || part.text_size < 2 || part.end > GLIMPSE_TOO_DEEP ||
            glimpse.bytes[at + size - 1] || glimpse.bytes[at + size - 2])
            return false;
        const uint8_t *calls = glimpse.bytes + at + sizeof part;
        *view = (struct glimpse_view){part.end, calls, part.call_count,
                                      (const char *)calls + calls_size, part.text_size};
        if (part.language == language && part.load_bias == load_bias)
            return true;
    }
    return false;
}
