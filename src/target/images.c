#include "target/images.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "binary/names/jit_dump.h"
#include "target/zip.h"

enum { LARGEST_MEMBER = 1 << 30 };

/* Takes the path. */
static struct image *add(struct images *images, enum image_kind kind, char *path)
{
    struct image *image = xmalloc(sizeof *image);
    *image = (struct image){kind, path, .map.folder_fd = -1, .dump_fd = -1};
    vector_push(&images->all, image);
    return image;
}

void images_init(struct images *images, const struct system *system,
                 const struct namer_listener *listener)
{
    *images = (struct images){system, listener};
    vector_push(&images->all, NULL);
    add(images, IMAGE_OF_UNKNOWN, xstrdup("[unknown]"));
    add(images, IMAGE_OF_KERNEL, xstrdup("[kernel]"));
    add(images, IMAGE_OF_LANGUAGES, xstrdup(""));
}

static void destroy(struct image *image)
{
    free(image->runtime);
    binary_destroy(image->binary);
    error_free(image->flaw);
    close_indirect(&image->map.folder_fd);
    close_indirect(&image->dump_fd);
    free(image->map.path);
    free(image->dump_path);
    free(image->path);
    free(image);
}

void images_deinit(struct images *images)
{
    VECTOR_EACH(image, &images->all)
        if (*image)
            destroy(*image);
    vector_deinit(&images->all);
    vector_deinit(&images->unused);
    map_deinit(&images->by_identity);
}

uint32_t images_add_jit(struct images *images, pid_t pid)
{
    struct image *image = add(images, IMAGE_OF_JIT, xformat("/tmp/perf-%d.map", pid));
    image->map.path = xstrdup(image->path);
    images->system->find_perf_map(images->system->context, pid, &image->map);
    return images->all.count - 1;
}

bool images_is_dump(const struct mapping *mapping)
{
    AUTO_FREE char *path = mapping_file_path(mapping);
    return jit_dump_has_its_name(path);
}

void images_give_dump(struct images *images, uint32_t number, const struct event *notice)
{
    struct image *image = images_get(images, number);
    if (image->dump_fd >= 0)
        return;
    free(image->dump_path);
    image->dump_path = mapping_file_path(&notice->mapping);
    image->dump_fd = images->system->open_log(images->system->context, notice);
}

/* IMAGE_NONE unless an image with that identity is open. */
static uint32_t find(const struct images *images, uint64_t identity)
{
    uint32_t number = map_get(&images->by_identity, identity);
    return number != MAP_ABSENT && images_get(images, number) ? number : IMAGE_NONE;
}

/* For the image that was added last. */
static uint32_t remember(struct images *images, uint64_t identity)
{
    if (identity)
        map_set(&images->by_identity, identity, images->all.count - 1);
    return images->all.count - 1;
}

/* Makes up a file for a mapping that comes with its bytes. They are at link-time address 0. */
static struct error *open_stub(const struct arch *arch, const struct mapping *mapping,
                               struct elf_file **opened)
{
    size_t size = mapping->end - mapping->start;
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr code;
    } headers = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
          arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
         ET_DYN,
         arch->elf_machine,
         EV_CURRENT,
         .e_phoff = sizeof headers.file,
         .e_ehsize = sizeof headers.file,
         .e_phentsize = sizeof headers.code,
         .e_phnum = 1},
        {PT_LOAD, PF_R | PF_X, sizeof headers, .p_filesz = size, .p_memsz = size},
    };
    AUTO(buffer_deinit) struct buffer bytes = {0};
    buffer_bytes(&bytes, &headers, sizeof headers);
    buffer_bytes(&bytes, mapping->bytes, size);
    return elf_file_from_memory(bytes.bytes, bytes.size, mapping->path, opened);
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

/* Takes the error. */
static uint32_t image_of_absent(struct images *images, const struct mapping *mapping,
                                uint64_t identity, struct error *absence)
{
    identity = identity ?: hash_text(mapping->path);
    if (!absence || is_shared_memory(mapping->path) || find(images, identity)) {
        error_free(absence);
        return find(images, identity);
    }
    add(images, IMAGE_OF_UNKNOWN, mapping_file_path(mapping))->flaw = absence;
    return remember(images, identity);
}

void image_note_obstacle(const struct image *image, const struct namer_listener *listener,
                         const char *obstacle)
{
    namer_note(listener, "%s, so its " LANGUAGE_MISSING_WORDS " (%s)", obstacle, image->path);
}

static void find_runtime(struct images *images, struct image *image)
{
    image->runtime = runtime_binary_recognize(image->binary);
    if (!image->runtime)
        return;
    const struct runtime_build *build = &image->runtime->build;
    images->has_met_runtime = true;
    if (!*build->obstacle && runtime_binary_is_plain(image->runtime))
        image->runs = build->runtime->language;
}

static struct image *add_file(struct images *images, struct elf_file *file)
{
    struct image *image = add(images, IMAGE_OF_FILE, xstrdup(file->path));
    image->binary = binary_create(file, images->listener);
    if (images->reads_runtimes)
        find_runtime(images, image);
    return image;
}

uint32_t images_add_file(struct images *images, struct elf_file *file)
{
    add_file(images, file);
    return images->all.count - 1;
}

/* NULL unless it is an ELF file. */
static struct elf_file *open_member(int fd, const struct mapping *mapping,
                                    const struct zip_member *member)
{
    if (member->size > LARGEST_MEMBER)
        return NULL;
    AUTO_FREE char *archive = mapping_file_path(mapping), *bytes = xmalloc(member->size);
    AUTO_FREE char *path = xformat("%s!/%s", archive, member->name);
    struct elf_file *file = NULL;
    if (pread(fd, bytes, member->size, (off_t)member->file_offset) == (ssize_t)member->size)
        error_free(elf_file_from_memory(bytes, member->size, path, &file));
    return file;
}

/* IMAGE_NONE unless the mapping is of a library inside an archive, which has that identity. */
static uint32_t image_of_member(struct images *images, const struct event *notice,
                                uint64_t identity)
{
    AUTO_CLOSE int fd = images->system->open_log(images->system->context, notice);
    struct zip_member member;
    if (fd < 0 || !zip_find_member(fd, notice->mapping.file_offset, &member))
        return IMAGE_NONE;
    identity = hash_number(identity + member.file_offset);
    struct elf_file *file =
        find(images, identity) ? NULL : open_member(fd, &notice->mapping, &member);
    free(member.name);
    if (!file)
        return find(images, identity);
    add_file(images, file)->archive_offset = member.file_offset;
    return remember(images, identity);
}

/* A stub is the same in every process. */
static uint32_t image_of(struct images *images, const struct event *notice)
{
    const struct system *system = images->system;
    const struct mapping *mapping = &notice->mapping;
    uint64_t identity =
        mapping->bytes ? hash_text(mapping->path) : system->identify(system->context, notice);
    if (find(images, identity))
        return find(images, identity);
    struct elf_file *file = NULL;
    struct error *flaw = mapping->bytes ? open_stub(system->arch, mapping, &file)
                                        : system->open_code(system->context, notice, &file);
    if (file) {
        add_file(images, file)->flaw = flaw;
        return remember(images, identity);
    }
    uint32_t member = identity ? image_of_member(images, notice, identity) : IMAGE_NONE;
    if (member == IMAGE_NONE)
        return image_of_absent(images, mapping, identity, flaw);
    error_free(flaw);
    return member;
}

/* Segments may share a page of the file, so the executable one is the one to go by. */
static uint64_t link_address_of(const struct image *image, const struct mapping *mapping)
{
    uint64_t offset = mapping->file_offset - image->archive_offset;
    uint64_t end = offset + (mapping->end - mapping->start);
    const GElf_Phdr *best = NULL;
    VECTOR_EACH(segment, &binary_file(image->binary)->segments)
        if (segment->p_type == PT_LOAD && segment->p_offset < end &&
            offset < segment->p_offset + segment->p_filesz && !(best && best->p_flags & PF_X))
            best = segment;
    return best ? best->p_vaddr - best->p_offset + offset : offset;
}

static uint64_t load_bias_of(const struct image *image, const struct mapping *mapping)
{
    if (mapping->bytes)
        return mapping->start;
    return mapping->start -
           (image->binary ? link_address_of(image, mapping) : mapping->file_offset);
}

struct code_region images_map(struct images *images, const struct event *notice)
{
    const struct mapping *mapping = &notice->mapping;
    struct code_region region = {mapping->start, mapping->end, .image = IMAGE_NONE};
    if (mapping_is_vdso(mapping) && mapping->start <= UINT32_MAX) /* of a 32-bit process */
        region.image = IMAGE_UNKNOWN;
    else if (mapping->bytes || mapping->inode || mapping_has_file(mapping) ||
             mapping_is_vdso(mapping))
        region.image = image_of(images, notice);
    if (region.image != IMAGE_NONE)
        region.load_bias = load_bias_of(images_get(images, region.image), mapping);
    return region;
}

/* An open file keeps its inode number from being given to another. */
bool images_confirm(const struct images *images, const struct code_region *region,
                    const struct mapping *mapping)
{
    const struct image *image = images_get(images, region->image);
    return image->binary && mapping_is_of_file(mapping, &binary_file(image->binary)->status) &&
           region->load_bias == load_bias_of(image, mapping);
}

static void forget_unused(struct images *images, uint32_t number)
{
    vector_keep_if(unused, &images->unused, *unused != number);
}

void images_hold(struct images *images, uint32_t number)
{
    if (images_get(images, number)->user_count++ == 0)
        forget_unused(images, number);
}

void images_release(struct images *images, uint32_t number)
{
    if (--images_get(images, number)->user_count == 0 && number > IMAGE_LANGUAGES)
        vector_push(&images->unused, number);
}

void images_close(struct images *images, uint32_t number)
{
    forget_unused(images, number);
    destroy(images_get(images, number));
    images->all.items[number] = NULL;
}

static void admit_planted_return(const struct image *image, const struct arch *arch,
                                 uint64_t link_address, struct row_answer *answer)
{
    struct row_answer own = {0};
    binary_find_row(image->binary, (struct code_address){link_address}, &own);
    if (own.verdict != WALK_NO_RULE &&
        (own.origin == ROW_FROM_TABLE || own.origin == ROW_CORRECTED))
        return;
    answer->verdict = WALK_ONWARD;
    answer->origin = ROW_FROM_FRAME_POINTER;
    answer->is_synthetic = true;
    row_copy(&answer->row, arch->frame_pointer_row);
}

void images_find_row(void *context, uint32_t number, struct code_address address,
                     struct row_answer *answer)
{
    const struct images *images = context;
    const struct image *image = images_get(images, number);
    if (image->binary) {
        binary_find_row(image->binary, address, answer);
        if (answer->verdict == WALK_BAD_RETURN && image->runtime &&
            image->runtime->build.runtime->plants_returns)
            admit_planted_return(image, images->system->arch, address.link_address, answer);
    } else if (image->kind == IMAGE_OF_JIT) {
        answer->verdict = WALK_ONWARD;
        answer->origin = ROW_FROM_FRAME_POINTER;
        row_copy(&answer->row, images->system->arch->frame_pointer_row);
    } else {
        answer->verdict = WALK_NO_RULE;
    }
}
