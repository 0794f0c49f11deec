#include "analysis/code/annotator.h"
#include "arch/decoder.h"

struct annotator *annotator_open(const struct selection *selection,
                                 const struct originals_options *options, bool reads_sources)
{
    const struct profile *profile = selection->profile;
    struct annotator *annotator = xmalloc(sizeof *annotator);
    *annotator = (struct annotator){
        .profile = profile,
        .options = options,
        .reads_sources = reads_sources,
        .binaries = xcalloc(profile->binaries.count, sizeof(struct local_binary)),
        .frame_places = xcalloc(profile->frames.count, sizeof(struct place *)),
    };
    occurrences_init(&annotator->occurrences, selection);
    VECTOR_EACH(source, &profile->sources) {
        uint32_t binary = annotator->occurrences.first_binary[source->binary];
        /* That of a language's file tells where the file was, whatever the runtime called it. */
        const struct profile_binary *recorded = &profile->binaries.items[binary];
        const char *path = binary_source_language(recorded) ? recorded->path : source->path;
        map_set(&annotator->recorded_sources, annotator_source_key(annotator, binary, path),
                source - profile->sources.items);
    }
    return annotator;
}

void annotator_close(struct annotator *annotator)
{
    if (!annotator)
        return;
    for (size_t i = 0; i < annotator->profile->binaries.count; i++) {
        disassembly_deinit(&annotator->binaries[i].disassembly);
        source_sums_deinit(&annotator->binaries[i].sums);
    }
    free(annotator->binaries);
    VECTOR_EACH(source, &annotator->sources)
        source_file_deinit(&source->file);
    vector_deinit(&annotator->sources);
    map_deinit(&annotator->source_numbers);
    map_deinit(&annotator->recorded_sources);
    free(annotator->frame_places);
    occurrences_deinit(&annotator->occurrences);
    string_pool_deinit(&annotator->strings);
    arena_deinit(&annotator->places);
    free(annotator);
}

uint32_t annotator_first(const struct annotator *annotator, uint32_t function)
{
    return annotator->occurrences.first_function[function];
}

static struct error *open_binary(struct annotator *annotator, uint32_t number)
{
    static const char *const without_file[PROFILE_BINARY_KINDS] = {
        [PROFILE_BINARY_JIT] = "generated code is not recorded",
        [PROFILE_BINARY_KERNEL] = "the kernel's code is not recorded",
        [PROFILE_BINARY_UNKNOWN] = "the recording does not identify its file",
        [PROFILE_BINARY_SOURCE] = "a runtime runs this function",
    };
    const struct profile *profile = annotator->profile;
    const char *reason = without_file[profile->binaries.items[number].kind];
    if (reason)
        return error_new("%s", reason);
    struct binary *binary;
    TRY(originals_open_binary(profile, number, annotator->options, &binary));
    annotator->binaries[number].disassembly = (struct disassembly){binary, &annotator->strings};
    if (!decoder_for(binary_file(binary)->arch))
        return error_new("cannot decode the machine code of %s: %s", binary_file(binary)->path,
                         decoder_absence(binary_file(binary)->arch));
    VECTOR_EACH(frame, &profile->frames)
        if (annotator->occurrences.first_binary[frame->binary] == number)
            namer_expect(binary_namer(binary), frame->link_address);
    return NULL;
}

static void sum_function(const struct annotating *work)
{
    struct annotation *annotation = work->annotation;
    annotation->is_inlined = work->list.all.count;
    VECTOR_EACH(occurrence, &work->list.all) {
        bool is_inlined = occurrence->line != annotating_frame(work, occurrence)->first_line;
        annotation->is_inlined &= is_inlined;
        if (occurrence->is_own && !is_inlined) /* the function's contexts have it too */
            continue;
        cost_add_total(&annotation->cost, occurrence);
        if (!occurrence->is_site && annotating_is_innermost(work, occurrence)) {
            annotation->cost.self += occurrence->self;
            annotation->cost.calls += occurrence->calls;
        }
    }
}

void annotator_annotate(struct annotator *annotator, uint32_t function,
                        struct annotation *annotation)
{
    const struct profile *profile = annotator->profile;
    const struct profile_function *named = &profile->functions.items[function];
    uint32_t binary = annotator->occurrences.first_binary[named->binary];
    struct local_binary *local = &annotator->binaries[binary];
    if (!local->fault)
        local->fault = phrase_keep_error(&annotator->strings, open_binary(annotator, binary));
    *annotation = (struct annotation){
        .name = phrase_keep(&annotator->strings, named->name),
        .binary = phrase_keep(&annotator->strings, profile->binaries.items[binary].path),
        .language = binary_source_language(&profile->binaries.items[binary]),
        .code_fault = local->fault,
    };
    struct annotating work = {annotator, binary, .annotation = annotation};
    occurrences_list(&annotator->occurrences, function, &work.list);
    sum_function(&work);
    if (!annotation->language)
        annotate_code(&work);
    annotate_sources(&work);
    vector_deinit(&work.list.all);
}

uint64_t annotation_written_size(const struct annotation *annotation)
{
    enum { ROW_SIZE = 128 };
    uint64_t size = 0;
    VECTOR_EACH(source, &annotation->sources)
        size += ROW_SIZE * source->lines.count;
    VECTOR_EACH(instruction, &annotation->instructions) {
        for (uint32_t i = 0; i < instruction->place_count; i++) {
            const struct place *place = &instruction->places[i];
            size += ROW_SIZE + strlen(place->function) + strlen(place->file);
        }
    }
    return size;
}

void annotation_deinit(struct annotation *annotation)
{
    VECTOR_EACH(source, &annotation->sources)
        vector_deinit(&source->lines);
    vector_deinit(&annotation->sources);
    vector_deinit(&annotation->instructions);
}
