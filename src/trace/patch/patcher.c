#include "trace/patch/patcher.h"

#include <fnmatch.h>

#include "base/text.h"
#include "binary/elf/elf_symbols.h"
#include "channel/patch_plan.h"
#include "trace/advice.h"
#include "trace/patch/exits.h"
#include "trace/patch/plan.h"

enum { MAX_NAMES_IN_BRIEF = 3 };

static const char *const omission_texts[OMISSION_COUNT] = {
    [OMISSION_UNSURE] = "not counted, because the bytes there may be data",
    [OMISSION_IMMOVABLE] = "not counted, because the first instruction cannot be moved",
    [OMISSION_LOOP] =
        "not counted, because a loop to the first instruction cannot be told from a call",
    [OMISSION_NO_ROOM] = "not counted, because there is no room for a jump",
};

static const char *const untimed_texts[ENTRY_TIMINGS] = {
    [ENTRY_EXITS_UNKNOWN] = "counted but not timed, because not every exit can be found",
    [ENTRY_EXIT_CRAMPED] = "counted but not timed, because an exit has no room for a jump",
};

static const char *const failure_texts[PATCH_FAILURES] = {
    [PATCH_CHANGED] = "its code in memory differs from the file",
    [PATCH_NO_SPACE] = "no memory is free within reach of its code",
    [PATCH_UNWRITABLE] = "the system forbids changing its code",
    [PATCH_NO_MEMORY] = "the process had no memory to spare",
    [PATCH_SHADOW_STACK] = "the process has a shadow stack",
};

/* One file, and where to say things about it. */
struct subject {
    struct patcher *patcher;
    struct image *image;
    struct profile_writer *writer;
};

/* Takes the text. */
static void add_remark(const struct subject *subject, char *text)
{
    profile_write_note(subject->writer, text);
    vector_push(&subject->patcher->remarks, text);
}

static void refuse(const struct subject *subject, const char *reason)
{
    add_remark(subject, xformat("%s was not patched: %s", subject->image->path, reason));
}

static char *describe_omissions(const struct subject *subject, const uint64_t *starts, size_t count,
                                size_t shown, const char *fate)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));
    fprintf(stream, "%zu function%s of %s %s:", count, count == 1 ? "" : "s",
            text_base_name(subject->image->path), fate);
    for (size_t i = 0; i < MIN(count, shown); i++) {
        const struct place *places;
        binary_locate(subject->image->binary, starts[i], &places);
        fprintf(stream, "%s %s", i ? "," : "", places[0].function);
    }
    if (count > shown)
        fputs(", and more in the report", stream);
    fclose(stream);
    return text;
}

static void leave_out(const struct subject *subject, const uint64_t *starts, size_t count,
                      const char *fate)
{
    if (!count)
        return;
    AUTO_FREE char *note = describe_omissions(subject, starts, count, count, fate);
    profile_write_note(subject->writer, note);
    vector_push(&subject->patcher->remarks,
                describe_omissions(subject, starts, count, MAX_NAMES_IN_BRIEF, fate));
}

static void list_omissions(const struct subject *subject, const struct entries *entries)
{
    for (enum omission omission = OMISSION_NONE + 1; omission < OMISSION_COUNT; omission++) {
        AUTO_VECTOR(uint64_t) starts = {0};
        VECTOR_EACH(entry, &entries->list)
            if (entry->omission == omission)
                vector_push(&starts, entry->start);
        leave_out(subject, starts.items, starts.count, omission_texts[omission]);
    }
    for (enum entry_timing timing = ENTRY_TIMED + 1; timing < ENTRY_TIMINGS; timing++) {
        AUTO_VECTOR(uint64_t) starts = {0};
        VECTOR_EACH(entry, &entries->list)
            if (entry->timing == timing)
                vector_push(&starts, entry->start);
        leave_out(subject, starts.items, starts.count, untimed_texts[timing]);
    }
}

static bool is_chosen(struct patcher *patcher, const char *path, bool is_program)
{
    bool is_listed = false;
    VECTOR_EACH(choice, &patcher->libraries) {
        const char *name = strchr(choice->pattern, '/') ? path : text_base_name(path);
        bool matches = !is_program && fnmatch(choice->pattern, name, 0) == 0;
        choice->has_matched |= matches;
        is_listed |= matches;
    }
    return is_program ? patcher->patches_programs : is_listed;
}

/* Why a file must stay as it is, or NULL. */
static const char *find_obstacle(struct row_sources *sources)
{
    const struct elf_file *file = sources->file;
    GElf_Shdr header;
    if (!file->arch || !rewriter_for(file->arch))
        return "backstay cannot patch code for its machine";
    if (elf_file_find_section(file, ".note.go.buildid", &header) ||
        elf_file_find_section(file, ".gopclntab", &header))
        return "Go's stacks have no room for hooks";
    if (trace_advice_is_loader(file))
        return "it is the dynamic loader";
    const struct code *code = row_sources_code(sources);
    if (!code || !code->text.count)
        return "its code cannot be read";
    if (vector_last(&code->text)->end - code->text.items[0].start > SURVEY_MAX_BYTES)
        return "its code spans more than 1 GB";
    return NULL;
}

static void apply_filter(const struct subject *subject, struct entries *entries)
{
    size_t kept = 0;
    VECTOR_EACH(entry, &entries->list) {
        const struct place *places;
        binary_locate(subject->image->binary, entry->start, &places);
        if (trace_filter_keeps(subject->patcher->filter, places[0].function, subject->image->path))
            entries->list.items[kept++] = *entry;
    }
    entries->list.count = kept;
}

static void find_stubs(const struct subject *subject, const struct survey *survey,
                       const char *function, struct map *stubs)
{
    if (!trace_advice_imports(binary_file(subject->image->binary), function))
        return;
    AUTO_FREE char *name = xformat("%s@plt", function);
    VECTOR_EACH(range, &survey->code->stubs) {
        for (uint64_t at = range->start; at < range->end; at++) {
            const struct place *places;
            if (survey_has(survey, at, MARK_CALLED) &&
                binary_locate(subject->image->binary, at, &places) &&
                strcmp(places[0].function, name) == 0)
                map_set(stubs, at, true);
        }
    }
}

/* A file with compiled exit hooks keeps to those. */
static void time_calls(const struct subject *subject, struct row_sources *sources,
                       struct layout *layout, struct entries *counted, const struct entries *all)
{
    static const char *const setjmps[] = {"setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp"};
    if (trace_advice_imports(sources->file, "__cyg_profile_func_exit"))
        return;
    struct exit_clues clues = {all, row_sources_inference(sources)};
    for (size_t i = 0; i < COUNT_OF(setjmps); i++)
        find_stubs(subject, layout->survey, setjmps[i], &clues.setjmp_stubs);
    struct elf_symbols exports = elf_symbols_read(sources->file, SHT_DYNSYM);
    for (size_t i = 0; i < exports.count; i++)
        map_set(&clues.exported, elf_symbols_get(&exports, i).value, true);
    exits_patch(layout, counted, &clues);
    map_deinit(&clues.setjmp_stubs);
    map_deinit(&clues.exported);
}

static bool has_untimed(const struct entries *entries)
{
    VECTOR_EACH(entry, &entries->list)
        if (!entry->omission && entry->timing != ENTRY_TIMED)
            return true;
    return false;
}

static bool plan_file(const struct subject *subject, struct row_sources *sources, bool is_whole,
                      struct buffer *answer)
{
    AUTO(symbol_table_deinit) struct symbol_table symbols = {0};
    symbol_table_add_elf(&symbols, sources->file);
    AUTO(survey_deinit) struct survey survey;
    survey_init(&survey, sources->file, row_sources_code(sources));
    AUTO_FREE struct entries all = {0};
    entries_find(&all, &survey, &symbols, row_sources_inference(sources));
    AUTO_FREE struct entries entries = {0};
    VECTOR_EACH(entry, &all.list)
        vector_push(&entries.list, *entry);
    if (!is_whole)
        entries_keep_prepared(&entries, sources->file);
    if (trace_filter_has_patterns(subject->patcher->filter))
        apply_filter(subject, &entries);
    AUTO(layout_deinit) struct layout layout;
    layout_init(&layout, &survey, &entries);
    if (is_whole && subject->patcher->times_calls)
        time_calls(subject, sources, &layout, &entries, &all);
    patch_write_plan(&layout, answer);
    list_omissions(subject, &entries);
    return has_untimed(&entries);
}

bool patcher_plan(void *context, struct image *image, bool is_program,
                  struct profile_writer *writer, struct buffer *answer)
{
    const struct subject subject = {context, image, writer};
    bool is_whole = is_chosen(context, image->path, is_program);
    AUTO(row_sources_deinit) struct row_sources sources = {binary_file(image->binary)};
    if (!is_whole && !entries_are_prepared(sources.file))
        return false;
    const char *obstacle = find_obstacle(&sources);
    if (obstacle)
        refuse(&subject, obstacle);
    return !obstacle && plan_file(&subject, &sources, is_whole, answer);
}

bool patcher_review(void *context, struct image *image, struct profile_writer *writer,
                    const struct buffer *answer)
{
    const struct subject subject = {context, image, writer};
    struct patch_plan *plan = (struct patch_plan *)answer->bytes;
    if (!patch_plan_is_intact(plan, answer->size) || plan->failure >= PATCH_FAILURES)
        return false;
    if (plan->failure)
        refuse(&subject, failure_texts[plan->failure]);
    struct patch_parts parts = patch_plan_parts(plan);
    AUTO_VECTOR(uint64_t) starts = {0};
    for (size_t i = plan->edit_count; i--;) {
        if (parts.failed_edits[i] > (parts.edits[i].kind == PATCH_OVERLAP))
            return false;
        if (parts.failed_edits[i])
            vector_push(&starts, parts.edits[i].address);
    }
    leave_out(&subject, starts.items, starts.count, omission_texts[OMISSION_NO_ROOM]);
    return true;
}

void patcher_deinit(struct patcher *patcher)
{
    VECTOR_EACH(remark, &patcher->remarks)
        free(*remark);
    vector_deinit(&patcher->remarks);
    vector_deinit(&patcher->libraries);
}
