#include "target/images.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <time.h>

#include "arch/host.h"
#include "base/hash.h"
#include "binary/names/jit_dump.h"
#include "linux/proc.h"
#include "target/mapped_file.h"

enum { MOST_UNUSED_IMAGES = 64 };

static uint32_t add(struct images *images, struct image *image)
{
    if (image)
        image->archive = images->archive;
    vector_push(&images->all, image);
    return images->all.count - 1;
}

static uint32_t add_file(struct images *images, struct elf_file *file)
{
    return add(images, image_create(PROFILE_BINARY_ELF, xstrdup(file->path),
                                    binary_create(file, &images->listener)));
}

void images_init(struct images *images, struct profile_writer *writer,
                 const struct namer_listener *listener)
{
    images_init_archived(images, writer, listener, NULL);
}

void images_init_archived(struct images *images, struct profile_writer *writer,
                          const struct namer_listener *listener, const struct archive *archive)
{
    *images = (struct images){writer, listener ? *listener : (struct namer_listener){0},
                              archive ? archive->arch : host_arch, archive,
                              archive ? archive->started : time(NULL)};
    add(images, NULL);
    add(images, image_create(PROFILE_BINARY_UNKNOWN, xstrdup("[unknown]"), NULL));
    add(images, image_create(PROFILE_BINARY_KERNEL, xstrdup("[kernel]"), NULL));
}

void images_deinit(struct images *images)
{
    VECTOR_EACH(image, &images->all)
        if (*image)
            image_destroy(*image);
    vector_deinit(&images->all);
    vector_deinit(&images->unused);
    map_deinit(&images->by_identity);
    late_names_deinit(&images->late);
}

/* The map is read at the end, by when the process may be gone. */
static void find_inner_map(struct image *image, pid_t pid)
{
    AUTO_FREE char *folder = xformat("/proc/%d/root/tmp", pid);
    struct stat ours, theirs;
    long inner_pid;
    if (!proc_status_number(pid, "NSpid:", &inner_pid) || stat(folder, &theirs) != 0 ||
        (inner_pid == pid && stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino))
        return;
    image->inner_folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    image->inner_pid = image->inner_folder < 0 ? 0 : inner_pid;
}

uint32_t images_add_jit(struct images *images, pid_t pid)
{
    struct image *image = image_create(PROFILE_BINARY_JIT, xformat("/tmp/perf-%d.map", pid), NULL);
    long owner;
    if (!images->archive && proc_status_number(pid, "Uid:", &owner)) {
        image->owner = owner;
        find_inner_map(image, pid);
    }
    return add(images, image);
}

bool images_is_dump(const struct mapping *mapping)
{
    AUTO_FREE char *path = mapped_file_path(mapping);
    return jit_dump_has_its_name(path);
}

void images_give_dump(struct images *images, uint32_t number, const struct event *notice)
{
    struct image *image = images_get(images, number);
    if (image->dump_fd >= 0)
        return;
    free(image->dump_path);
    image->dump_path = mapped_file_path(&notice->mapping);
    image->dump_fd = mapped_file_open_log(images->archive ? 0 : notice->tid, &notice->mapping);
}

/* IMAGE_NONE unless an image with that identity is open. */
static uint32_t find(const struct images *images, uint64_t identity)
{
    uint32_t number = map_get(&images->by_identity, identity);
    return number != MAP_ABSENT && images_get(images, number) ? number : IMAGE_NONE;
}

static uint32_t remember(struct images *images, uint64_t identity, uint32_t number)
{
    map_set(&images->by_identity, identity, number);
    return number;
}

static uint64_t identity_of(const struct stat *status)
{
    uint64_t parts[] = {status->st_dev, status->st_ino, status->st_size, status->st_mtim.tv_sec,
                        status->st_mtim.tv_nsec};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_number((hash ^ hash >> 32) + parts[i]);
    return hash;
}

/* Takes the descriptor. A file that is not ELF holds generated code. */
static uint32_t image_of_open_file(struct images *images, int fd, const char *path)
{
    struct stat status = {0};
    fstat(fd, &status);
    uint32_t number = find(images, identity_of(&status));
    if (number) {
        close(fd);
        return number;
    }
    struct elf_file *file = NULL;
    error_free(elf_file_adopt(fd, path, &file));
    return file ? remember(images, identity_of(&status), add_file(images, file)) : IMAGE_NONE;
}

/* Shared memory has a file too, in name. */
static bool is_shared_memory(const char *path)
{
    static const char *const prefixes[] = {"/memfd:", "/dev/", "/SYSV", "/anon_hugepage"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

static uint32_t image_of_unreadable_file(struct images *images, const char *path)
{
    uint32_t number = find(images, hash_text(path));
    if (number)
        return number;
    AUTO_FREE char *note = xformat("%s was unreadable, or gone before it could be opened", path);
    profile_write_note(images->writer, note);
    return remember(images, hash_text(path),
                    add(images, image_create(PROFILE_BINARY_UNKNOWN, xstrdup(path), NULL)));
}

static uint32_t image_of_file(struct images *images, const struct event *notice)
{
    AUTO_FREE char *path = mapped_file_path(&notice->mapping);
    int fd = mapped_file_open(notice->tid, &notice->mapping, notice->time_ns);
    if (fd >= 0)
        return image_of_open_file(images, fd, path);
    struct elf_file *file = mapped_file_salvage(notice->tid, &notice->mapping);
    if (file)
        return add_file(images, file);
    return is_shared_memory(path) ? IMAGE_NONE : image_of_unreadable_file(images, path);
}

/* Every 64-bit process has the same vDSO as this one. */
static uint32_t image_of_vdso(struct images *images, const struct mapping *mapping)
{
    uint32_t number = find(images, hash_text(mapping->path));
    struct elf_file *file = NULL;
    if (mapping->start <= UINT32_MAX)
        return IMAGE_UNKNOWN;
    if (!number)
        error_free(binary_open_vdso(&file));
    if (file)
        number = remember(images, hash_text(mapping->path), add_file(images, file));
    return number ? number : IMAGE_UNKNOWN;
}

/* A stub too is the same in every process. */
static uint32_t image_of_stub(struct images *images, const struct mapping *mapping)
{
    uint32_t number = find(images, hash_text(mapping->path));
    struct elf_file *file = number ? NULL : mapped_file_wrap(mapping);
    if (file)
        number = remember(images, hash_text(mapping->path), add_file(images, file));
    return number ? number : IMAGE_UNKNOWN;
}

static uint32_t image_in_archive(struct images *images, const struct mapping *mapping)
{
    bool has_file = mapping->path[0] == '/' && mapping->path[1] != '/';
    if (!has_file && strcmp(mapping->path, "[vdso]") != 0)
        return IMAGE_NONE;
    if (!has_file && mapping->start <= UINT32_MAX) /* a 32-bit process has another */
        return IMAGE_UNKNOWN;
    AUTO_FREE char *identity = xformat("%s %" PRIu64 " %" PRIu64 " %s", mapping->build_id,
                                       mapping->inode, mapping->generation, mapping->path);
    uint32_t number = find(images, hash_text(identity));
    if (number)
        return number;
    struct elf_file *file = NULL;
    struct error *absence = images->archive->open(images->archive->context, mapping, &file);
    if (file)
        return remember(images, hash_text(identity), add_file(images, file));
    if (is_shared_memory(mapping->path)) {
        error_free(absence);
        return IMAGE_NONE;
    }
    struct image *image = image_create(PROFILE_BINARY_UNKNOWN, mapped_file_path(mapping), NULL);
    image->absence = absence;
    return remember(images, hash_text(identity), add(images, image));
}

/* Segments may share a page of the file, so the executable one is the one to go by. */
static uint64_t link_address_of(const struct elf_file *file, const struct mapping *mapping)
{
    uint64_t offset = mapping->file_offset, end = offset + (mapping->end - mapping->start);
    const GElf_Phdr *best = NULL;
    VECTOR_EACH(segment, &file->segments)
        if (segment->p_type == PT_LOAD && segment->p_offset < end &&
            offset < segment->p_offset + segment->p_filesz && !(best && best->p_flags & PF_X))
            best = segment;
    return best ? best->p_vaddr - best->p_offset + offset : offset;
}

struct code_region images_map(struct images *images, const struct event *notice)
{
    const struct mapping *mapping = &notice->mapping;
    struct code_region region = {mapping->start, mapping->end, .image = IMAGE_NONE};
    if (mapping->bytes)
        return (struct code_region){mapping->start, mapping->end, mapping->start,
                                    image_of_stub(images, mapping)};
    if (images->archive)
        region.image = image_in_archive(images, mapping);
    else if (strcmp(mapping->path, "[vdso]") == 0)
        region.image = image_of_vdso(images, mapping);
    else if (mapping->inode)
        region.image = image_of_file(images, notice);
    if (region.image != IMAGE_NONE) {
        const struct binary *binary = images_get(images, region.image)->binary;
        region.load_bias = mapping->start - (binary ? link_address_of(binary_file(binary), mapping)
                                                    : mapping->file_offset);
    }
    return region;
}

void images_hold(struct images *images, uint32_t number)
{
    if (images_get(images, number)->user_count++)
        return;
    size_t kept = 0;
    VECTOR_EACH(unused, &images->unused)
        if (*unused != number)
            images->unused.items[kept++] = *unused;
    images->unused.count = kept;
}

void images_release(struct images *images, uint32_t number)
{
    if (--images_get(images, number)->user_count == 0 && number > IMAGE_KERNEL)
        vector_push(&images->unused, number);
}

bool images_are_crowded(const struct images *images)
{
    return images->unused.count > MOST_UNUSED_IMAGES;
}

static void name(struct images *images, uint32_t number)
{
    image_name_frames(
        images_get(images, number), images->writer, &images->listener, &images->late,
        (struct image_era){images->started, images->start_ns ? *images->start_ns : 0});
}

static void name_and_close(struct images *images, uint32_t number)
{
    name(images, number);
    image_destroy(images_get(images, number));
    images->all.items[number] = NULL;
}

void images_close_unused(struct images *images)
{
    size_t kept = MIN(images->unused.count, MOST_UNUSED_IMAGES / 2);
    size_t closed = images->unused.count - kept;
    images->listener.is_offline = true;
    for (size_t i = 0; i < closed; i++)
        name_and_close(images, images->unused.items[i]);
    images->listener.is_offline = false;
    for (size_t i = 0; i < kept; i++)
        images->unused.items[i] = images->unused.items[closed + i];
    images->unused.count = kept;
}

void images_turn_over(struct images *images, struct profile_writer *next)
{
    for (size_t number = 0; number < images->all.count; number++)
        if (images_get(images, number))
            name(images, number);
    late_names_write(&images->late, images->writer, &images->listener);
    images->writer = next;
}

static int compare_by_frames(const void *one, const void *other, void *images)
{
    const struct image *a = images_get(images, *(const uint32_t *)one);
    const struct image *b = images_get(images, *(const uint32_t *)other);
    return COMPARE(a->frame_numbers.count, b->frame_numbers.count);
}

/* Debug information takes the most memory of all, and should not come on top of what has grown with
 * the length of the recording. So the image with the most frames is given up first. The others go
 * from the least busy to the busiest, which needs the most of its debug information. */
void images_close_all(struct images *images)
{
    AUTO_VECTOR(uint32_t) open = {0};
    vector_reserve(&open, images->all.count);
    for (uint32_t number = 0; number < images->all.count; number++)
        if (images_get(images, number))
            vector_push(&open, number);
    qsort_r(open.items, open.count, sizeof *open.items, compare_by_frames, images);
    profile_writer_forget_nodes(images->writer);
    if (open.count)
        name_and_close(images, open.items[--open.count]);
    VECTOR_EACH(number, &open) {
        if (number == open.items || number == vector_last(&open))
            malloc_trim(0);
        name_and_close(images, *number);
    }
    images->unused.count = 0;
    late_names_write(&images->late, images->writer, &images->listener);
}

static void find_row(void *context, uint32_t number, struct code_address address,
                     struct row_answer *answer)
{
    image_find_row(images_get(context, number), address, answer);
}

struct row_source images_row_source(struct images *images)
{
    return (struct row_source){find_row, images};
}
