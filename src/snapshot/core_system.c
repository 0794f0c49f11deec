#include "snapshot/core_system.h"

#include <errno.h>

#include "base/hash.h"
#include "base/text.h"
#include "binary/names/namer.h"

/* Of a mapped ELF file, a core holds at least the first page, unless it was told not to. */
enum { HEAD_SIZE = 4096, LARGEST_VDSO = 1 << 20 };

/* The mapping of the start of that file, or NULL. */
static const struct mapping *head_mapping(const struct core_system *system,
                                          const struct mapping *mapping)
{
    uint32_t position = map_get(&system->heads, mapping->start);
    return position == MAP_ABSENT ? NULL : &system->core->files.items[position];
}

/* That page as a file without sections. NULL if the core lacks it. */
static struct elf_file *open_head(const struct core_system *system, const struct mapping *mapping)
{
    const struct mapping *head = head_mapping(system, mapping);
    union {
        Elf64_Ehdr header;
        uint8_t bytes[HEAD_SIZE];
    } page;
    if (!head || core_file_read(system->core, head->start, &page, sizeof page) != sizeof page)
        return NULL;
    page.header.e_shoff = page.header.e_shnum = page.header.e_shstrndx = 0;
    struct elf_file *file = NULL;
    error_free(elf_file_from_memory(&page, sizeof page, mapping->path, &file));
    return file;
}

/* strip changes the ELF header, and nothing else that is loaded. */
static bool has_same_start(const struct elf_file *file, const struct elf_file *head)
{
    uint8_t ours[HEAD_SIZE], theirs[HEAD_SIZE];
    const GElf_Phdr *first = elf_file_find_segment(head, PT_LOAD);
    uint64_t start = first ? first->p_vaddr + sizeof(Elf64_Ehdr) : 0;
    size_t size = elf_file_peek(head, start, theirs, sizeof theirs);
    return elf_file_peek(file, start, ours, size) == size && memcmp(ours, theirs, size) == 0;
}

/* Times say nothing of a copy that the user points to. */
static struct error *check_file(const struct core_system *system, const struct elf_file *file,
                                const struct elf_file *head, bool is_in_place)
{
    const struct timespec *changed = &file->status.st_ctim, *dumped = &system->core->status.st_mtim;
    if (file->arch != system->core->arch)
        return error_new("%s is for another machine than the core", file->path);
    if (head && *head->build_id)
        return strcmp(head->build_id, file->build_id) == 0
                   ? NULL
                   : error_new("%s is not the file that ran, whose build ID is %s", file->path,
                               head->build_id);
    if (head && !has_same_start(file, head))
        return error_new("%s is not the file that ran", file->path);
    if (is_in_place && (COMPARE(changed->tv_sec, dumped->tv_sec)
                            ?: COMPARE(changed->tv_nsec, dumped->tv_nsec)) > 0)
        return error_new("%s has changed since the core was written", file->path);
    if (!head)
        namer_note(
            system->listener,
            "the core lacks the start of %s, and so cannot show that it is the file that ran",
            file->path);
    return NULL;
}

/* A wrong file says more than a missing one, so that is the error that is kept. Takes the path. */
static bool try_path(const struct core_system *system, char *path, const struct elf_file *head,
                     bool is_in_place, struct elf_file **opened, struct error **failure)
{
    struct elf_file *file = NULL;
    struct error *error = elf_file_open(path, &file) ?: check_file(system, file, head, is_in_place);
    free(path);
    if (error)
        elf_file_close(file);
    else
        *opened = file;
    bool is_kept = error && *failure && (*failure)->code != ENOENT;
    error_free(is_kept ? error : *failure);
    *failure = is_kept ? *failure : error;
    return !error;
}

static struct error *open_file(const struct core_system *system, const struct mapping *mapping,
                               struct elf_file **opened)
{
    AUTO_FREE char *path = mapping_file_path(mapping);
    AUTO_ELF_FILE struct elf_file *head = open_head(system, mapping);
    struct error *error = NULL;
    for (const char *const *root = system->sysroots; *root; root++)
        if (try_path(system, xformat("%s%s", *root, path), head, false, opened, &error) ||
            try_path(system, xformat("%s/%s", *root, text_base_name(path)), head, false, opened,
                     &error))
            return NULL;
    if (try_path(system, xstrdup(path), head, true, opened, &error))
        return NULL;
    return error_advise(error, "give the folder of the one that ran with --sysroot");
}

static struct error *open_code(void *context, const struct event *notice, struct elf_file **opened)
{
    const struct core_system *system = context;
    const struct mapping *mapping = &notice->mapping;
    if (!mapping_is_vdso(mapping))
        return open_file(system, mapping, opened);
    AUTO_FREE void *bytes = xmalloc(LARGEST_VDSO);
    size_t size = core_file_read(system->core, mapping->start, bytes,
                                 MIN(mapping->end - mapping->start, LARGEST_VDSO));
    return elf_file_from_memory(bytes, size, mapping->path, opened);
}

static uint64_t identify(void *context, const struct event *notice)
{
    const struct mapping *head = head_mapping(context, &notice->mapping);
    return hash_text(notice->mapping.path) + (head ? head->start : 0);
}

/* gdb lists no segment for a file's mapping that it leaves out, and so no permissions. */
static bool is_code(const struct core_system *system, const struct mapping *mapping)
{
    const struct core_segment *listed = core_file_segment_at(system->core, mapping->start);
    if (listed)
        return listed->is_code;
    AUTO_ELF_FILE struct elf_file *head = open_head(system, mapping);
    if (!head)
        return true;
    VECTOR_EACH(segment, &head->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < mapping->file_offset + (mapping->end - mapping->start) &&
            mapping->file_offset < segment->p_offset + segment->p_filesz)
            return true;
    return false;
}

static void each_mapping(void *context, pid_t tid, mapping_visitor *visit, void *visit_context)
{
    (void)tid;
    const struct core_system *system = context;
    const struct core_file *core = system->core;
    uint64_t vdso = core_file_auxv(core, AT_SYSINFO_EHDR), files_end = 0;
    for (size_t file = 0, other = 0; file < core->files.count || other < core->segments.count;) {
        if (other == core->segments.count ||
            (file < core->files.count &&
             core->files.items[file].start <= core->segments.items[other].start)) {
            const struct mapping *mapping = &core->files.items[file++];
            files_end = mapping->end;
            visit(visit_context, mapping, is_code(system, mapping));
            continue;
        }
        const struct core_segment *segment = &core->segments.items[other++];
        if (segment->start >= files_end)
            visit(visit_context,
                  &(struct mapping){segment->start, segment->end,
                                    .path = segment->start == vdso ? "[vdso]" : ""},
                  segment->is_code);
    }
}

static size_t read_memory(void *context, pid_t tid, uint64_t address, void *out, size_t size)
{
    (void)tid;
    return core_file_read(((const struct core_system *)context)->core, address, out, size);
}

/* A perf map here could be that of any process with the same ID, so none is new enough. */
void core_system_init(struct core_system *system, const struct core_file *core,
                      const char *const *sysroots, const struct namer_listener *listener)
{
    *system =
        (struct core_system){system_of_the_past(core->arch, INT64_MAX), core, sysroots, listener};
    system->system.identify = identify;
    system->system.open_code = open_code;
    system->system.each_mapping = each_mapping;
    system->system.read = read_memory;
    system->system.context = system;
    AUTO(map_deinit) struct map latest = {0}; /* by path */
    VECTOR_EACH(mapping, &core->files) {
        if (mapping->file_offset == 0)
            map_set(&latest, hash_text(mapping->path), mapping - core->files.items);
        if (map_get(&latest, hash_text(mapping->path)) != MAP_ABSENT)
            map_set(&system->heads, mapping->start, map_get(&latest, hash_text(mapping->path)));
    }
}

void core_system_deinit(struct core_system *system)
{
    map_deinit(&system->heads);
}
