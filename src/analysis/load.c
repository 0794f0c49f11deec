#include "analysis/load.h"

#include <inttypes.h>

#include "analysis/bounds.h"
#include "analysis/code/originals.h"
#include "analysis/slow_calls.h"
#include "base/text.h"
#include "binary/names/jit_dump.h"

/* Where the names of one binary come from. Both are NULL if this machine does not have it. */
struct source {
    struct binary *binary;
    struct namer *namer;
};

struct nameless_frame {
    uint64_t link_address;
    uint32_t binary, number;
};

static bool is_this_boot(const char *boot_id)
{
    char current[64];
    AUTO_FCLOSE FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    return file && fscanf(file, "%63s", current) == 1 && strcmp(current, boot_id) == 0;
}

static struct source source_open(const struct profile *profile, uint32_t binary)
{
    const struct profile_binary *recorded = &profile->binaries.items[binary];
    struct source source = {0};
    if (recorded->kind == PROFILE_BINARY_ELF && (*recorded->build_id || recorded->code_digest))
        error_free(
            originals_open_binary(profile, binary, &(struct originals_options){0}, &source.binary));
    if (recorded->kind == PROFILE_BINARY_KERNEL && is_this_boot(recorded->build_id))
        return (struct source){.namer = namer_open_kernel()};
    if (recorded->kind == PROFILE_BINARY_JIT && !jit_dump_has_its_name(recorded->path))
        return (struct source){.namer = namer_open_jit(recorded->path, 0, NULL)};
    return source;
}

/* Returns false if the frame has to go by its address. */
static bool name_frame(struct profile *profile, const struct source *source,
                       const struct nameless_frame *frame)
{
    const struct place *places = NULL;
    size_t count = 0;
    if (source->binary)
        count = binary_locate(source->binary, frame->link_address, &places);
    else if (source->namer)
        count = namer_locate(source->namer, frame->link_address, &places);
    for (size_t i = 0; i < count; i++)
        profile_add_line(profile, frame->number, places[i].function, places[i].file,
                         places[i].line);
    if (count)
        return true;
    const char *file = text_base_name(profile->binaries.items[frame->binary].path);
    AUTO_FREE char *name = xformat("%s+0x%" PRIx64, file, frame->link_address);
    profile_add_line(profile, frame->number, name, "", 0);
    return false;
}

static void add_note(struct profile *profile, const char *note)
{
    vector_push(&profile->notes, string_pool_keep(&profile->strings, note));
}

/* The frames are all in one binary. Returns whether any got a name. */
static bool name_frames(struct profile *profile, const struct nameless_frame *frames, size_t count)
{
    const struct profile_binary *recorded = &profile->binaries.items[frames->binary];
    struct source source = source_open(profile, frames->binary);
    struct namer *namer = source.binary ? binary_namer(source.binary) : source.namer;
    for (size_t i = 0; namer && i < count; i++)
        namer_expect(namer, frames[i].link_address);
    bool named_any = false;
    for (size_t i = 0; i < count; i++)
        named_any |= name_frame(profile, &source, &frames[i]);
    binary_destroy(source.binary);
    namer_close(source.namer);
    if (!named_any) {
        AUTO_FREE char *note = xformat("%s is shown by address: the file lacks its names, and this "
                                       "machine has none that are known to fit",
                                       recorded->path);
        add_note(profile, note);
    }
    return named_any;
}

static int compare_frames(const void *left, const void *right)
{
    const struct nameless_frame *a = left, *b = right;
    return COMPARE(a->binary, b->binary) ?: COMPARE(a->link_address, b->link_address);
}

/* A function may start with code that was inlined into it, but the call was not to that. */
static void name_entries_alone(struct profile *profile)
{
    VECTOR_EACH(node, &profile->nodes)
        profile->frames.items[node->frame].line_count = 1;
}

/* Such a URL is the whole text of a script, which only the page may hold. */
static void hide_data_url(const char **path)
{
    if (strncmp(*path, "data:", strlen("data:")) == 0)
        *path = "[data URL]";
}

static void hide_data_urls(struct profile *profile)
{
    VECTOR_EACH(binary, &profile->binaries)
        hide_data_url(&binary->path);
    VECTOR_EACH(line, &profile->lines)
        hide_data_url(&line->file);
}

struct error *profile_load(struct profile *profile, const char *path, enum profile_parts parts)
{
    TRY(profile_read(profile, path, parts));
    TRY(error_wrap(bounds_check_profile(profile), "cannot read %s", path));
    AUTO_VECTOR(struct nameless_frame) nameless = {0};
    VECTOR_EACH(frame, &profile->frames)
        if (!frame->line_count)
            vector_push(&nameless, (struct nameless_frame){frame->link_address, frame->binary,
                                                           frame - profile->frames.items});
    vector_sort(&nameless, compare_frames);
    bool named_any = false;
    for (size_t first = 0, end = 0; first < nameless.count; first = end) {
        while (end < nameless.count && nameless.items[end].binary == nameless.items[first].binary)
            end++;
        named_any |= name_frames(profile, &nameless.items[first], end - first);
    }
    if (named_any)
        add_note(profile, "names that the file lacks were taken from this machine's binaries");
    if (profile->origin.has_call_sites)
        name_entries_alone(profile);
    hide_data_urls(profile);
    slow_calls_add_metric(profile);
    return NULL;
}
