#include "target/image.h"

#include "arch/host.h"
#include "base/sort.h"
#include "binary/elf/digest.h"
#include "binary/names/running_kernel.h"

/* A frame's key is its address and its step. The top bits of an image's addresses are all alike,
 * so those that make room can be told from the next. */
enum { STEP_BITS = 2 };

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
    uint64_t key = frame->link_address << STEP_BITS | steps[frame->origin];
    uint32_t number = map_get(&image->frame_numbers, key);
    if (number != MAP_ABSENT)
        return number;
    if (!image->frame_numbers.count)
        image->profile_binary = write_binary(image, writer);
    number = profile_write_frame(
        writer,
        &(struct profile_frame){frame->link_address, image->profile_binary, steps[frame->origin]});
    map_set(&image->frame_numbers, key, number);
    return number;
}

void image_take_frames(struct image *image, struct image_frames *frames)
{
    vector_reserve(&frames->list, image->frame_numbers.count);
    uint64_t key;
    uint32_t number;
    for (size_t position = 0; map_next(&image->frame_numbers, &position, &key, &number);)
        vector_push(&frames->list, (struct image_frame){(int64_t)key >> STEP_BITS, number,
                                                        key % (1 << STEP_BITS)});
    map_deinit(&image->frame_numbers);
    vector_sort_by(&frames->list, link_address);
}
