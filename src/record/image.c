#include "record/image.h"

#include <inttypes.h>

#include "arch/host.h"
#include "base/text.h"
#include "binary/digest.h"
#include "binary/jit_dump.h"
#include "binary/running_kernel.h"
#include "profile/format.h"

struct image_frame {
    uint64_t link_address;
    uint32_t number;
    enum profile_step step;
};

struct image *image_create(enum profile_binary_kind kind, char *path, struct binary *binary)
{
    struct image *image = xmalloc(sizeof *image);
    *image = (struct image){.kind = kind, .path = path, .binary = binary, .dump_fd = -1};
    return image;
}

void image_destroy(struct image *image)
{
    binary_destroy(image->binary);
    map_deinit(&image->frame_numbers);
    vector_deinit(&image->frames);
    error_free(image->absence);
    if (image->inner_pid)
        close(image->inner_folder);
    close_indirect(&image->dump_fd);
    free(image->dump_path);
    free(image->path);
    free(image);
}

void image_find_row(struct image *image, struct code_address address, struct row_answer *answer)
{
    if (image->binary) {
        binary_find_row(image->binary, address, answer);
    } else if (image->kind == PROFILE_BINARY_JIT) {
        answer->verdict = WALK_ONWARD;
        answer->origin = ROW_FROM_FRAME_POINTER;
        row_copy(&answer->row,
                 (image->archive ? image->archive->arch : host_arch)->frame_pointer_row);
    } else {
        answer->verdict = WALK_NO_RULE;
    }
}

static uint32_t write_binary(const struct image *image, struct profile_writer *writer)
{
    bool is_running_kernel = image->kind == PROFILE_BINARY_KERNEL && !image->archive;
    AUTO_FREE char *boot_id = is_running_kernel ? running_kernel_boot_id() : xstrdup("");
    struct profile_binary binary = {image->kind, image->dump_path ?: image->path, boot_id};
    if (image->binary) {
        const struct elf_file *file = binary_file(image->binary);
        binary.build_id = file->build_id;
        binary.modified_unix_ns = digest_modified_unix_ns(&file->status);
        binary.code_digest =
            !*file->build_id && elf_file_is_unchanged(file) ? digest_code(file) : 0;
    }
    return profile_write_binary(writer, &binary);
}

uint32_t image_frame(struct image *image, struct profile_writer *writer,
                     const struct walk_frame *frame)
{
    static const enum profile_step steps[] = {
        [ROW_FROM_TABLE] = PROFILE_STEP_TABLE,
        [ROW_FROM_FRAME_POINTER] = PROFILE_STEP_FRAME_POINTER,
        [ROW_INFERRED] = PROFILE_STEP_INFERRED,
        [ROW_CORRECTED] = PROFILE_STEP_CORRECTED,
    };
    /* The top bits of an image's addresses are all alike, so losing them is harmless. */
    uint64_t key = frame->link_address * COUNT_OF(steps) + frame->origin;
    uint32_t number = map_get(&image->frame_numbers, key);
    if (number != MAP_ABSENT)
        return number;
    if (!image->frames.count)
        image->profile_binary = write_binary(image, writer);
    number = profile_write_frame(
        writer,
        &(struct profile_frame){frame->link_address, image->profile_binary, steps[frame->origin]});
    map_set(&image->frame_numbers, key, number);
    vector_push(&image->frames,
                (struct image_frame){frame->link_address, number, steps[frame->origin]});
    return number;
}

static int compare_frames(const void *left, const void *right)
{
    const struct image_frame *a = left, *b = right;
    return COMPARE(a->link_address, b->link_address);
}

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
static void write_source(const struct image *image, struct profile_writer *writer, const char *path)
{
    AUTO(buffer_deinit) struct buffer contents = {0};
    uint64_t modified_unix_ns;
    struct error *error = digest_read_source(path, &contents, &modified_unix_ns);
    if (!error && modified_unix_ns <= digest_modified_unix_ns(&binary_file(image->binary)->status))
        profile_write_source(writer, &(struct profile_source){image->profile_binary, path,
                                                              digest_source(&contents)});
    error_free(error);
}

static struct namer *open_namer(const struct image *image, const struct namer_listener *listener,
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

static struct error *trace_dump(const struct image *image, uint64_t start_ns, struct jit_dump *dump,
                                struct jit_history *history)
{
    if (image->dump_fd < 0)
        return error_new("it is gone, or cannot be read");
    TRY(jit_dump_read(dump, image->dump_fd));
    AUTO_VECTOR(uint64_t) addresses = {0};
    VECTOR_EACH(frame, &image->frames)
        vector_push(&addresses, frame->link_address);
    return jit_dump_trace(dump, addresses.items, addresses.count, start_ns, history);
}

static void write_tenant(const struct image *image, struct profile_writer *writer,
                         const struct jit_tenant *tenant)
{
    const struct image_frame *frame = &image->frames.items[tenant->address_index];
    uint32_t number = frame->number;
    if (tenant->since_ns) {
        number = profile_write_frame(
            writer,
            &(struct profile_frame){frame->link_address, image->profile_binary, frame->step});
        profile_write_succession(writer, frame->number, tenant->since_ns, number);
    }
    write_places(writer, number, &(struct place){tenant->name ?: "[jit]", ""}, 1, 0);
}

/* Runtimes buffer their dumps, so a sample cannot be told at once which function it is in. Leaves
 * the image with the frames that the dump does not know. */
static void name_from_dump(struct image *image, struct profile_writer *writer,
                           const struct namer_listener *listener, uint64_t start_ns)
{
    AUTO(jit_dump_deinit) struct jit_dump dump = {0};
    AUTO_FREE struct jit_history history = {0};
    struct error *error = trace_dump(image, start_ns, &dump, &history);
    if (error)
        namer_note(listener, "not using %s: %s", image->dump_path, error->message);
    error_free(error);
    AUTO_FREE bool *is_named = xcalloc(image->frames.count, sizeof *is_named);
    VECTOR_EACH(tenant, &history.tenants) {
        write_tenant(image, writer, tenant);
        is_named[tenant->address_index] = true;
        if (!tenant->name)
            namer_note(listener,
                       "%s and the samples have no clock in common; code at reused "
                       "addresses has no names",
                       image->dump_path);
    }
    size_t kept = 0;
    for (size_t i = 0; i < image->frames.count; i++)
        if (!is_named[i])
            image->frames.items[kept++] = image->frames.items[i];
    image->frames.count = kept;
}

void image_name_frames(struct image *image, struct profile_writer *writer,
                       const struct namer_listener *listener, struct image_era era)
{
    if (!image->frames.count)
        return;
    if (image->absence)
        namer_note(listener, "%s; its code has no names", image->absence->message);
    map_deinit(&image->frame_numbers);
    vector_sort(&image->frames, compare_frames);
    if (image->dump_path)
        name_from_dump(image, writer, listener, era.start_ns);
    struct namer *namer = open_namer(image, listener, era.started);
    if (image->binary || namer)
        VECTOR_EACH(frame, &image->frames)
            namer_expect(namer ?: binary_namer(image->binary), frame->link_address);
    /* Without a file, nothing says where functions start, so all nameless code is one. */
    struct place nameless = {
        image->kind == PROFILE_BINARY_JIT ? "[jit]" : text_base_name(image->path), ""};
    AUTO(string_pool_deinit) struct string_pool sources = {0};
    VECTOR_EACH(frame, &image->frames) {
        const struct place *places = NULL;
        size_t count = image->binary ? binary_locate(image->binary, frame->link_address, &places)
                       : namer       ? namer_locate(namer, frame->link_address, &places)
                                     : 0;
        uint32_t offset =
            image->binary ? namer_offset(binary_namer(image->binary), frame->link_address) : 0;
        write_places(writer, frame->number, count ? places : &nameless, MAX(count, 1), offset);
        for (size_t i = 0; image->binary && i < count; i++)
            if (*places[i].file == '/')
                string_pool_number(&sources, places[i].file);
    }
    VECTOR_EACH(path, &sources.strings)
        write_source(image, writer, *path);
    namer_close(namer);
    vector_deinit(&image->frames);
}
