/* The source lines of an annotation. Their costs come from the profile alone. */
#include "analysis/code/annotator.h"
#include "binary/elf/digest.h"

enum {
    CONTEXT_LINES = 2, /* are shown around those with code, */
    LONGEST_GAP = 30,  /* and up to this many between them */
};

struct collector {
    const struct annotating *work;
    struct map source_numbers;      /* by the address of a path */
    struct map line_numbers;        /* by source and line: its position */
    VECTOR(const char *) raw_paths; /* by source */
};

static uint32_t source_of(struct collector *collector, const char *raw_path)
{
    struct annotation *annotation = collector->work->annotation;
    uint32_t number = map_get(&collector->source_numbers, (uintptr_t)raw_path);
    if (number != MAP_ABSENT)
        return number;
    const char *path = phrase_keep(&collector->work->annotator->strings, raw_path);
    number = map_intern(&collector->source_numbers, (uintptr_t)path, annotation->sources.count);
    map_set(&collector->source_numbers, (uintptr_t)raw_path, number);
    if (number == annotation->sources.count) {
        vector_push(&annotation->sources, (struct annotated_source){path, "", ""});
        vector_push(&collector->raw_paths, raw_path);
    }
    return number;
}

static struct annotated_line *line_of(struct collector *collector, const char *path,
                                      uint32_t number)
{
    uint32_t source_number = source_of(collector, path);
    struct annotated_source *source = &collector->work->annotation->sources.items[source_number];
    uint32_t position =
        vector_intern(&source->lines, &collector->line_numbers, map_pair(source_number, number),
                      (struct annotated_line){number, .has_code = true});
    return &source->lines.items[position];
}

static void collect_lines(struct collector *collector)
{
    const struct annotating *work = collector->work;
    VECTOR_EACH(occurrence, &work->list.all) {
        const struct profile_line *line = &work->annotator->profile->lines.items[occurrence->line];
        struct cost *cost = &line_of(collector, line->file, line->number)->cost;
        if (!annotating_is_placed(work, occurrence))
            continue;
        cost_add_total(cost, occurrence);
        cost->calls += occurrence->calls;
        if (!occurrence->is_site && annotating_is_innermost(work, occurrence))
            cost->self += occurrence->self;
    }
    VECTOR_EACH(instruction, &work->annotation->instructions)
        for (uint32_t i = 0; i < instruction->place_count; i++) {
            const struct place *place = &instruction->places[i];
            if (place->line && place->function == work->annotation->name)
                line_of(collector, place->file, place->line);
        }
}

static struct source_evidence evidence_for(const struct annotating *work, const char *path)
{
    struct annotator *annotator = work->annotator;
    const struct profile *profile = annotator->profile;
    struct local_binary *local = &annotator->binaries[work->binary];
    struct binary *binary = local->disassembly.binary;
    if (binary && !local->has_read_sums)
        source_sums_read(&local->sums, namer_debug_file(binary_namer(binary)));
    local->has_read_sums = true;

    struct source_evidence evidence = {&local->sums};
    uint32_t recorded =
        map_get(&annotator->recorded_sources, annotator_source_key(annotator, work->binary, path));
    if (recorded != MAP_ABSENT) {
        evidence.digest = profile->sources.items[recorded].digest;
        evidence.recorded_path = profile->sources.items[recorded].path;
    }
    evidence.language = work->annotation->language;
    evidence.built_unix_ns = profile->binaries.items[work->binary].modified_unix_ns;
    if (!evidence.built_unix_ns)
        evidence.built_unix_ns =
            MIN(profile->origin.start_unix_ns,
                binary ? digest_modified_unix_ns(&binary_file(binary)->status) : UINT64_MAX);
    return evidence;
}

static const struct local_source *open_source(const struct annotating *work, const char *path)
{
    struct annotator *annotator = work->annotator;
    uint64_t key = annotator_source_key(annotator, work->binary, path);
    uint32_t number = map_intern(&annotator->source_numbers, key, annotator->sources.count);
    if (number == annotator->sources.count) {
        struct source_evidence evidence = evidence_for(work, path);
        struct local_source source;
        source.fault = phrase_keep_error(
            &annotator->strings,
            originals_open_source(path, &evidence, annotator->options, &source.file));
        vector_push(&annotator->sources, source);
    }
    return &annotator->sources.items[number];
}

/* Gives the lines their text, and adds those around them. */
static void add_text(struct annotator *annotator, struct annotated_source *source,
                     const struct source_file *file)
{
    __typeof__(source->lines) filled = {0};
    uint64_t next = 1, count = file->line_starts.count;
    VECTOR_EACH(line, &source->lines) {
        uint64_t number = line->number, end = number ? number + 1 + CONTEXT_LINES : 0;
        if (line != vector_last(&source->lines) && number && line[1].number - number <= LONGEST_GAP)
            end = line[1].number;
        if (!number)
            vector_push(&filled, *line);
        for (next = MAX(next, number - MIN(number, CONTEXT_LINES)); next < MIN(end, count + 1);
             next++) {
            AUTO_FREE char *text = source_file_line(file, next);
            vector_push(&filled, next == number ? *line : (struct annotated_line){next});
            vector_last(&filled)->text = string_pool_keep(&annotator->strings, text);
        }
    }
    vector_deinit(&source->lines);
    source->lines = filled;
}

static int compare_lines(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    return COMPARE(a->number, b->number);
}

static const char *why_no_lines(const struct annotating *work)
{
    const struct profile_binary *binary = &work->annotator->profile->binaries.items[work->binary];
    enum language language = work->annotation->language;
    if (binary->holds_states)
        return "this is a state of the thread, not code; its callers have the lines that waited";
    if (binary->kind == PROFILE_BINARY_KERNEL)
        return "the kernel tells only the names of its functions";
    if (language == LANGUAGE_JAVA)
        return "Java gave no line numbers; for those of compiled code, run it with "
               "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints";
    return language ? "the runtime gave no line numbers for this function"
                    : "the binary has no line numbers for this code";
}

static void finish_source(const struct annotating *work, struct annotated_source *source,
                          const char *raw_path)
{
    vector_sort(&source->lines, compare_lines);
    uint32_t last = vector_last(&source->lines)->number;
    if (!*raw_path || !last) {
        source->fault = why_no_lines(work);
        return;
    }
    if (work->annotation->language && strspn(raw_path, "<[")) {
        source->fault = "the runtime did not read this code from a file";
        return;
    }
    if (!work->annotator->reads_sources) {
        source->fault = "source text was not asked for";
        return;
    }
    const struct local_source *local = open_source(work, raw_path);
    source->fault = local->fault;
    if (!*source->fault && last > local->file.line_starts.count)
        source->fault =
            phrase_keep_error(&work->annotator->strings,
                              error_new("%s is not what %s: it has no line %u", local->file.path,
                                        work->annotation->language ? "ran" : "was compiled", last));
    if (*source->fault)
        return;
    source->found_at = phrase_keep(&work->annotator->strings, local->file.path);
    source->is_proven = local->file.is_proven;
    add_text(work->annotator, source, &local->file);
}

static int compare_sources(const void *left, const void *right)
{
    const struct annotated_source *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->path, b->path);
}

/* Puts the heaviest first, and tells each instruction where its own has gone. */
static void order_sources(struct annotation *annotation)
{
    VECTOR_EACH(source, &annotation->sources)
        VECTOR_EACH(line, &source->lines)
            source->weight += line->cost.total;
    vector_sort(&annotation->sources, compare_sources);
    AUTO(map_deinit) struct map numbers = {0};
    VECTOR_EACH(source, &annotation->sources)
        map_set(&numbers, (uintptr_t)source->path, source - annotation->sources.items);
    VECTOR_EACH(instruction, &annotation->instructions)
        if (instruction->depth < instruction->place_count)
            instruction->source =
                map_intern(&numbers, (uintptr_t)instruction->places[instruction->depth].file, 0);
}

void annotate_sources(const struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    struct collector collector = {work};
    collect_lines(&collector);
    for (size_t i = 0; i < collector.raw_paths.count; i++)
        finish_source(work, &annotation->sources.items[i], collector.raw_paths.items[i]);
    order_sources(annotation);
    map_deinit(&collector.source_numbers);
    map_deinit(&collector.line_numbers);
    vector_deinit(&collector.raw_paths);
}
