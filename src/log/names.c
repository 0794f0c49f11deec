#include "log/names.h"

#include "base/text.h"
#include "binary/debug/debuginfod.h"
#include "binary/elf/digest.h"
#include "binary/names/jit_dump.h"
#include "profile/format.h"

static void write_places(struct profile_writer *writer, uint32_t frame, const struct place *places,
                         size_t count, uint32_t offset)
{
    struct profile_line_text lines[FORMAT_MAX_LINES];
    count = MIN(count, FORMAT_MAX_LINES);
    for (size_t i = 0; i < count; i++)
        lines[i] = (struct profile_line_text){places[i].function, places[i].file, places[i].line};
    profile_write_lines(writer, frame, lines, count, offset);
}

/* The source files that a binary's frames lie in. */
struct source_files {
    uint32_t profile_binary;
    uint64_t built_unix_ns;
    struct string_pool paths;
};

static void add_sources(struct source_files *sources, const struct place *places, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*places[i].file == '/')
            string_pool_number(&sources->paths, places[i].file);
}

/* With its digest, a source file can later be known in any folder and with any time. */
static void write_sources(struct profile_writer *writer, struct source_files *sources)
{
    VECTOR_EACH(path, &sources->paths.strings) {
        AUTO(buffer_deinit) struct buffer contents = {0};
        uint64_t modified_unix_ns;
        struct error *error = digest_read_source(*path, &contents, &modified_unix_ns);
        if (!error && modified_unix_ns <= sources->built_unix_ns)
            profile_write_source(writer, &(struct profile_source){sources->profile_binary, *path,
                                                                  digest_source(&contents)});
        error_free(error);
    }
    string_pool_deinit(&sources->paths);
}

static struct source_files sources_of(const struct naming *naming)
{
    return (struct source_files){
        naming->profile_binary,
        digest_modified_unix_ns(&binary_file(naming->image->binary)->status)};
}

static void name_from_binary(const struct naming *naming)
{
    struct binary *binary = naming->image->binary;
    struct namer *namer = binary_namer(binary);
    VECTOR_EACH(frame, &naming->frames)
        namer_expect(namer, frame->link_address);
    struct source_files sources = sources_of(naming);
    VECTOR_EACH(frame, &naming->frames) {
        const struct place *places;
        size_t count = binary_locate(binary, frame->link_address, &places);
        write_places(naming->writer, frame->number, places, count,
                     namer_offset(namer, frame->link_address));
        add_sources(&sources, places, count);
    }
    write_sources(naming->writer, &sources);
}

struct late_frame {
    uint64_t link_address;
    uint32_t number;
    uint32_t offset; /* these two without the debug file */
    const char *function;
};

struct late_binary {
    const char *path, *build_id;
    struct source_files sources;
    VECTOR(struct late_frame) frames;
};

/* Returns false if the frames are to be named now. */
static bool put_off(const struct naming *naming, struct late_names *late)
{
    enum { MOST_LATE_FRAMES = 1 << 17 };
    struct binary *binary = naming->image->binary;
    struct namer *namer = binary_namer(binary);
    if (!namer_misses_download(namer))
        return false;
    if (late->frame_count >= MOST_LATE_FRAMES) {
        namer_note(naming->listener,
                   "so many binaries ran that debuginfod was not asked about all of them");
        return false;
    }
    const struct elf_file *file = binary_file(binary);
    struct late_binary kept = {string_pool_keep(&late->texts, file->path),
                               string_pool_keep(&late->texts, file->build_id), sources_of(naming)};
    VECTOR_EACH(frame, &naming->frames) {
        const struct place *places;
        binary_locate(binary, frame->link_address, &places);
        const char *function = string_pool_keep(&late->texts, places->function);
        vector_push(&kept.frames,
                    (struct late_frame){frame->link_address, frame->number,
                                        namer_offset(namer, frame->link_address), function});
    }
    late->frame_count += kept.frames.count;
    vector_push(&late->binaries, kept);
    return true;
}

static void name_late(struct late_binary *binary, struct profile_writer *writer,
                      const struct namer_listener *listener)
{
    AUTO_ELF_FILE struct elf_file *debug =
        debuginfod_fetch(binary->build_id, binary->path, listener);
    struct namer *namer = debug ? namer_open_elf(debug, listener) : NULL;
    if (namer)
        VECTOR_EACH(frame, &binary->frames)
            namer_expect(namer, frame->link_address);
    VECTOR_EACH(frame, &binary->frames) {
        const struct place *places = NULL;
        size_t count = namer ? namer_locate(namer, frame->link_address, &places) : 0;
        add_sources(&binary->sources, places, count);
        if (count)
            write_places(writer, frame->number, places, count,
                         namer_offset(namer, frame->link_address));
        else
            write_places(writer, frame->number, &(struct place){frame->function, ""}, 1,
                         frame->offset);
    }
    namer_close(namer);
    write_sources(writer, &binary->sources);
    profile_writer_forget_strings(writer);
}

void late_names_write(struct late_names *late, struct profile_writer *writer,
                      const struct namer_listener *listener)
{
    VECTOR_EACH(binary, &late->binaries)
        name_late(binary, writer, listener);
    late_names_deinit(late);
}

void late_names_deinit(struct late_names *late)
{
    VECTOR_EACH(binary, &late->binaries)
        vector_deinit(&binary->frames);
    vector_deinit(&late->binaries);
    string_pool_deinit(&late->texts);
    *late = (struct late_names){0};
}

static struct error *trace_dump(const struct naming *naming, struct jit_dump *dump,
                                struct jit_history *history)
{
    if (naming->image->dump_fd < 0)
        return error_new("it is gone, or cannot be read");
    TRY(jit_dump_read(dump, naming->image->dump_fd));
    AUTO_VECTOR(uint64_t) addresses = {0};
    VECTOR_EACH(frame, &naming->frames)
        vector_push(&addresses, frame->link_address);
    return jit_dump_trace(dump, addresses.items, addresses.count, naming->start_ns, history);
}

static void write_version(const struct naming *naming, const struct jit_version *version)
{
    const struct unnamed_frame *frame = &naming->frames.items[version->address_index];
    uint32_t number = frame->number;
    if (version->since_ns) {
        struct profile_frame successor = {frame->link_address, naming->profile_binary, frame->step};
        number = profile_write_frame(naming->writer, &successor);
        profile_write_succession(naming->writer, frame->number, version->since_ns, number);
    }
    write_places(naming->writer, number, &(struct place){version->name ?: "[jit]", ""}, 1, 0);
}

/* Runtimes buffer their dumps, so a sample cannot be told at once which function it is in. Leaves
 * the frames that the dump does not know. */
static void name_from_dump(struct naming *naming)
{
    const char *path = naming->image->dump_path;
    AUTO(jit_dump_deinit) struct jit_dump dump = {0};
    AUTO_FREE struct jit_history history = {0};
    struct error *error = trace_dump(naming, &dump, &history);
    if (error)
        namer_note(naming->listener, "not using %s: %s", path, error->message);
    error_free(error);
    AUTO_FREE bool *is_named = xcalloc(naming->frames.count, sizeof *is_named);
    VECTOR_EACH(version, &history.versions) {
        write_version(naming, version);
        is_named[version->address_index] = true;
        if (!version->name)
            namer_note(naming->listener,
                       "%s and the samples have no clock in common; code at reused "
                       "addresses has no names",
                       path);
    }
    vector_keep_if(frame, &naming->frames, !is_named[frame - naming->frames.items]);
}

/* The kernel's list of symbols, or a runtime's map; NULL if there is none. */
static struct namer *open_list(const struct naming *naming)
{
    const struct system *system = naming->system;
    const struct perf_map *map = &naming->image->map;
    if (naming->image->kind == IMAGE_OF_KERNEL && system->kernel_list)
        return namer_open_kernel_list(system->kernel_list);
    struct stat status;
    bool has_map = map->path && stat(map->path, &status) == 0 &&
                   status.st_mtime >= (map->started ?: system->started);
    return has_map ? namer_open_jit(map->path, map->owner, naming->listener) : NULL;
}

static void name_from_list(const struct naming *naming)
{
    const struct image *image = naming->image;
    struct namer **kept = image->kind == IMAGE_OF_KERNEL ? naming->kept_kernel : NULL;
    struct namer *namer = kept && *kept ? *kept : open_list(naming);
    if (namer)
        VECTOR_EACH(frame, &naming->frames)
            namer_expect(namer, frame->link_address);
    /* Without a file, nothing says where functions start, so all nameless code is one. */
    struct place nameless = {image->kind == IMAGE_OF_JIT ? "[jit]" : text_base_name(image->path),
                             ""};
    VECTOR_EACH(frame, &naming->frames) {
        const struct place *places = NULL;
        size_t count = namer ? namer_locate(namer, frame->link_address, &places) : 0;
        write_places(naming->writer, frame->number, count ? places : &nameless, MAX(count, 1), 0);
    }
    if (kept && namer && namer_has_read_kernel_list(namer))
        *kept = namer;
    else
        namer_close(namer);
}

void names_write(struct naming *naming, struct late_names *late)
{
    const struct image *image = naming->image;
    const struct error *flaw = image->flaw;
    if (flaw)
        namer_note(naming->listener, "%s%s%s%s", flaw->message,
                   image->binary ? "" : "; its code has no names", flaw->remedy ? "; " : "",
                   flaw->remedy ?: "");
    if (image->runtime && *image->runtime->build.obstacle)
        image_note_obstacle(image, naming->listener, image->runtime->build.obstacle);
    if (image->dump_path)
        name_from_dump(naming);
    if (!image->binary)
        name_from_list(naming);
    else if (!put_off(naming, late))
        name_from_binary(naming);
    profile_writer_forget_strings(naming->writer);
}
