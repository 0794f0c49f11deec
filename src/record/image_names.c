#include "record/image_names.h"

#include "base/text.h"
#include "binary/digest.h"
#include "binary/jit_dump.h"
#include "profile/format.h"

/* One image being named. */
struct naming {
    const struct image *image;
    struct profile_writer *writer;
    const struct namer_listener *listener;
    struct image_frames frames; /* those that are still without names */
};

static void write_places(struct profile_writer *writer, uint32_t frame, const struct place *places,
                         size_t count, uint32_t offset)
{
    struct profile_line_text lines[FORMAT_MAX_LINES];
    count = MIN(count, FORMAT_MAX_LINES);
    for (size_t i = 0; i < count; i++)
        lines[i] = (struct profile_line_text){places[i].function, places[i].file, places[i].line};
    profile_write_lines(writer, frame, lines, count, offset);
}

/* With its digest, a source file can later be known in any folder and with any time. */
static void write_source(const struct naming *naming, const char *path)
{
    const struct image *image = naming->image;
    AUTO(buffer_deinit) struct buffer contents = {0};
    uint64_t modified_unix_ns;
    struct error *error = digest_read_source(path, &contents, &modified_unix_ns);
    if (!error && modified_unix_ns <= digest_modified_unix_ns(&binary_file(image->binary)->status))
        profile_write_source(naming->writer, &(struct profile_source){image->profile_binary, path,
                                                                      digest_source(&contents)});
    error_free(error);
}

static void name_from_binary(const struct naming *naming)
{
    struct binary *binary = naming->image->binary;
    struct namer *namer = binary_namer(binary);
    VECTOR_EACH(frame, &naming->frames.list)
        namer_expect(namer, frame->link_address);
    AUTO(string_pool_deinit) struct string_pool sources = {0};
    VECTOR_EACH(frame, &naming->frames.list) {
        const struct place *places;
        size_t count = binary_locate(binary, frame->link_address, &places);
        write_places(naming->writer, frame->number, places, count,
                     namer_offset(namer, frame->link_address));
        for (size_t i = 0; i < count; i++)
            if (*places[i].file == '/')
                string_pool_number(&sources, places[i].file);
    }
    VECTOR_EACH(path, &sources.strings)
        write_source(naming, *path);
}

static struct error *trace_dump(const struct naming *naming, uint64_t start_ns,
                                struct jit_dump *dump, struct jit_history *history)
{
    if (naming->image->dump_fd < 0)
        return error_new("it is gone, or cannot be read");
    TRY(jit_dump_read(dump, naming->image->dump_fd));
    AUTO_VECTOR(uint64_t) addresses = {0};
    VECTOR_EACH(frame, &naming->frames.list)
        vector_push(&addresses, frame->link_address);
    return jit_dump_trace(dump, addresses.items, addresses.count, start_ns, history);
}

static void write_tenant(const struct naming *naming, const struct jit_tenant *tenant)
{
    const struct image_frame *frame = &naming->frames.list.items[tenant->address_index];
    uint32_t number = frame->number;
    if (tenant->since_ns) {
        struct profile_frame successor = {frame->link_address, naming->image->profile_binary,
                                          frame->step};
        number = profile_write_frame(naming->writer, &successor);
        profile_write_succession(naming->writer, frame->number, tenant->since_ns, number);
    }
    write_places(naming->writer, number, &(struct place){tenant->name ?: "[jit]", ""}, 1, 0);
}

/* Runtimes buffer their dumps, so a sample cannot be told at once which function it is in. Leaves
 * the frames that the dump does not know. */
static void name_from_dump(struct naming *naming, uint64_t start_ns)
{
    const char *path = naming->image->dump_path;
    struct image_frames *frames = &naming->frames;
    AUTO(jit_dump_deinit) struct jit_dump dump = {0};
    AUTO_FREE struct jit_history history = {0};
    struct error *error = trace_dump(naming, start_ns, &dump, &history);
    if (error)
        namer_note(naming->listener, "not using %s: %s", path, error->message);
    error_free(error);
    AUTO_FREE bool *is_named = xcalloc(frames->list.count, sizeof *is_named);
    VECTOR_EACH(tenant, &history.tenants) {
        write_tenant(naming, tenant);
        is_named[tenant->address_index] = true;
        if (!tenant->name)
            namer_note(naming->listener,
                       "%s and the samples have no clock in common; code at reused "
                       "addresses has no names",
                       path);
    }
    size_t kept = 0;
    for (size_t i = 0; i < frames->list.count; i++)
        if (!is_named[i])
            frames->list.items[kept++] = frames->list.items[i];
    frames->list.count = kept;
}

/* The kernel's list of symbols, or a runtime's map; NULL if there is none. */
static struct namer *open_list(const struct image *image, const struct namer_listener *listener,
                               time_t started)
{
    if (image->kind == PROFILE_BINARY_KERNEL && image->archive)
        return image->archive->kernel_list ? namer_open_kernel_list(image->archive->kernel_list)
                                           : NULL;
    if (image->kind == PROFILE_BINARY_KERNEL)
        return namer_open_kernel();
    AUTO_FREE char *path = image->inner_pid ? xformat("/proc/self/fd/%d/perf-%d.map",
                                                      image->inner_folder, image->inner_pid)
                                            : xstrdup(image->path);
    /* A map from before the recording is that of an earlier process with the same ID. */
    struct stat status;
    bool has_map =
        image->kind == PROFILE_BINARY_JIT && stat(path, &status) == 0 && status.st_mtime >= started;
    return has_map ? namer_open_jit(path, image->owner, listener) : NULL;
}

static void name_from_list(const struct naming *naming, time_t started)
{
    const struct image *image = naming->image;
    struct namer *namer = open_list(image, naming->listener, started);
    if (namer)
        VECTOR_EACH(frame, &naming->frames.list)
            namer_expect(namer, frame->link_address);
    /* Without a file, nothing says where functions start, so all nameless code is one. */
    struct place nameless = {
        image->kind == PROFILE_BINARY_JIT ? "[jit]" : text_base_name(image->path), ""};
    VECTOR_EACH(frame, &naming->frames.list) {
        const struct place *places = NULL;
        size_t count = namer ? namer_locate(namer, frame->link_address, &places) : 0;
        write_places(naming->writer, frame->number, count ? places : &nameless, MAX(count, 1), 0);
    }
    namer_close(namer);
}

void image_name_frames(struct image *image, struct profile_writer *writer,
                       const struct namer_listener *listener, struct image_era era)
{
    if (!image->frame_numbers.count)
        return;
    if (image->absence)
        namer_note(listener, "%s; its code has no names", image->absence->message);
    struct naming naming = {image, writer, listener};
    image_take_frames(image, &naming.frames);
    if (image->dump_path)
        name_from_dump(&naming, era.start_ns);
    if (image->binary)
        name_from_binary(&naming);
    else
        name_from_list(&naming, era.started);
    vector_deinit(&naming.frames.list);
    profile_writer_forget_strings(writer);
}
