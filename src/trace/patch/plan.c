#include "trace/patch/plan.h"

#include "channel/patch_plan.h"

enum { TRAMPOLINE_ALIGNMENT = 16 };

struct plan_writer {
    const struct layout *layout;
    struct trampolines trampolines;
    uint32_t *starts;      /* for each detour, the offset of its trampoline */
    uint32_t *resumes;     /* for each that counts, the offset that follows the hook */
    struct map tail_calls; /* by a direct jump's address, the offset of its hook */
};

static struct destination destination_of(const struct plan_writer *writer, uint64_t address,
                                         const struct instruction *instruction)
{
    uint32_t entry = map_get(&writer->layout->loops, address);
    if (entry != MAP_ABSENT && writer->resumes[entry])
        return (struct destination){writer->resumes[entry], true};
    uint32_t hook = map_get(&writer->tail_calls, address);
    return hook == MAP_ABSENT ? (struct destination){instruction->target}
                              : (struct destination){hook, true};
}

static bool needs(const struct plan_writer *writer, uint64_t address, enum hook_need need)
{
    uint32_t all = map_get(&writer->layout->needs, address);
    return all != MAP_ABSENT && all & need;
}

/* A direct jump may have a condition, so its hook is on the way to the target. */
static void write_tail_calls(struct plan_writer *writer, const struct detour *detour)
{
    const struct rewriter *rewriter = writer->layout->rewriter;
    struct trampolines *out = &writer->trampolines;
    for (uint64_t at = detour->start; at < detour->end; at++) {
        if (!needs(writer, at, NEEDS_EXIT))
            continue;
        struct instruction instruction;
        layout_decode(writer->layout, at, &instruction);
        if (!instruction_jumps_directly(&instruction))
            continue;
        map_set(&writer->tail_calls, at, out->code.size);
        rewriter->add_exit_hook(out, NULL, false);
        rewriter->add_jump(out, (struct destination){instruction.target});
    }
}

/* Returns its size. */
static unsigned write_instruction(struct plan_writer *writer, uint64_t address)
{
    const struct rewriter *rewriter = writer->layout->rewriter;
    struct trampolines *out = &writer->trampolines;
    struct instruction instruction;
    struct original original = layout_decode(writer->layout, address, &instruction);
    if (needs(writer, address, NEEDS_LANDING))
        rewriter->add_timing_hook(out, PATCH_HOOK_LANDING, address);
    if (needs(writer, address, NEEDS_EXIT) && !instruction_jumps_directly(&instruction))
        rewriter->add_exit_hook(out, &original, needs(writer, address, NEEDS_TARGET));
    rewriter->add_moved(out, &original, destination_of(writer, address, &instruction));
    return instruction.size;
}

static void write_trampoline(struct plan_writer *writer, size_t index)
{
    const struct rewriter *rewriter = writer->layout->rewriter;
    const struct detour *detour = &writer->layout->detours.items[index];
    struct trampolines *out = &writer->trampolines;
    write_tail_calls(writer, detour);
    while (out->code.size % TRAMPOLINE_ALIGNMENT)
        buffer_integer(&out->code, 0, 1);
    writer->starts[index] = out->code.size;
    if (detour_counts(detour)) {
        if (detour->entry->timing == ENTRY_TIMED)
            rewriter->add_timing_hook(out, PATCH_HOOK_TIMED_ENTRY, detour->start);
        else
            rewriter->add_hook(out, detour->start);
        writer->resumes[index] = out->code.size;
    }
    for (uint64_t at = detour->start; at < detour->end;)
        at += write_instruction(writer, at);
    rewriter->add_jump(out, (struct destination){detour->end});
}

static void add_edit(struct buffer *plan, const struct patch_edit *edit)
{
    buffer_bytes(plan, edit, sizeof *edit);
    ((struct patch_plan *)plan->bytes)->edit_count++;
}

static void write_edits_of(const struct plan_writer *writer, size_t index, struct buffer *plan)
{
    const struct rewriter *rewriter = writer->layout->rewriter;
    const struct detour *detour = &writer->layout->detours.items[index];
    struct patch_edit edit = {detour->start, {writer->starts[index]}, .room = detour->room};
    if (detour->kind == DETOUR_SHORT) {
        add_edit(plan, &(struct patch_edit){detour->island, {edit.trampoline}, PATCH_JUMP});
        edit.short_jump[0] = rewriter->short_byte;
        edit.short_jump[1] = rewriter->short_distance(detour->start, detour->island);
        edit.kind = PATCH_SHORT;
    } else if (detour->kind == DETOUR_OVERLAP) {
        edit.kind = PATCH_OVERLAP;
    }
    add_edit(plan, &edit);
}

/* An overlap is made from the bytes after it, so those must be final. */
static void write_edits(const struct plan_writer *writer, struct buffer *plan)
{
    const struct detour *detours = writer->layout->detours.items;
    for (size_t i = writer->layout->detours.count; i--;)
        if (detours[i].kind == DETOUR_JUMP || detours[i].kind == DETOUR_SHORT)
            write_edits_of(writer, i, plan);
    for (size_t i = writer->layout->detours.count; i--;)
        if (detours[i].kind == DETOUR_OVERLAP)
            write_edits_of(writer, i, plan);
}

static void write_spans(const struct code *code, struct buffer *plan)
{
    VECTOR_EACH(text, &code->text) {
        uint64_t size = text->end - text->start;
        struct patch_span span = {text->start, size, patch_checksum(text->bytes, size)};
        buffer_bytes(plan, &span, sizeof span);
    }
}

/* Adds the flags for failed edits, and the checksum. */
static void seal(struct buffer *plan)
{
    size_t edit_count = ((struct patch_plan *)plan->bytes)->edit_count;
    memset(buffer_extend(plan, edit_count), 0, edit_count);
    struct patch_plan *header = (struct patch_plan *)plan->bytes;
    header->checksum = patch_plan_checksum(header);
}

void patch_write_plan(const struct layout *layout, struct buffer *plan)
{
    const struct code *code = layout->survey->code;
    AUTO_FREE uint32_t *starts = xcalloc(layout->detours.count + 1, sizeof *starts);
    AUTO_FREE uint32_t *resumes = xcalloc(layout->detours.count + 1, sizeof *resumes);
    struct plan_writer writer = {layout, .starts = starts, .resumes = resumes};
    struct trampolines *out = &writer.trampolines;
    out->code.big_endian = code->arch->big_endian;
    for (enum patch_hook hook = 0; hook < PATCH_HOOKS; hook++)
        buffer_integer(&out->code, 0, ARCH_WORD_SIZE);
    for (size_t i = 0; i < layout->detours.count; i++)
        if (layout->detours.items[i].kind != DETOUR_PENDING)
            write_trampoline(&writer, i);

    struct patch_plan header = {.span_count = code->text.count,
                                .fixup_count = out->fixups.count,
                                .trampoline_size = out->code.size};
    buffer_bytes(plan, &header, sizeof header);
    write_spans(code, plan);
    write_edits(&writer, plan);
    VECTOR_EACH(fixup, &out->fixups)
        buffer_bytes(plan, fixup, sizeof *fixup);
    buffer_bytes(plan, out->code.bytes, out->code.size);
    seal(plan);
    buffer_deinit(&out->code);
    vector_deinit(&out->fixups);
    map_deinit(&writer.tail_calls);
}
