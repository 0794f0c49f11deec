#include "snapshot/core_system.h"

#include <errno.h>

#include "base/hash.h"
#include "base/search.h"
#include "base/text.h"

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

static bool has_build_id(const struct elf_file *head)
{
    return head && *head->build_id;
}

static struct error *check_file(const struct core_system *system, const struct elf_file *file,
                                const struct elf_file *head)
{
    if (file->arch != system->core->arch)
        return error_new("%s is for another machine than the core", file->path);
    if (has_build_id(head) && strcmp(head->build_id, file->build_id) != 0)
        return error_new("%s is not the file that ran, whose build ID is %s", file->path,
                         head->build_id);
    if (head && !has_build_id(head) && !has_same_start(file, head))
        return error_new("%s is not the file that ran", file->path);
    return NULL;
}

/* For want of a build ID. This says nothing of a copy that the user points to. */
static struct error *check_history(const struct core_system *system, const struct mapping *mapping,
                                   const char *path)
{
    struct stat now;
    const struct timespec *changed = &now.st_ctim, *dumped = &system->core->status.st_mtim;
    if (strcmp(path, mapping->path) != 0)
        return error_new("%s was deleted or replaced while it ran", path);
    if (stat(path, &now) == 0 && (COMPARE(changed->tv_sec, dumped->tv_sec)
                                      ?: COMPARE(changed->tv_nsec, dumped->tv_nsec)) > 0)
        return error_new("%s has changed since the core was written", path);
    return NULL;
}

/* The search for one binary. */
struct search {
    const struct core_system *system;
    const struct elf_file *head;
    struct elf_file *found;
    struct error *failure;
};

/* A wrong file says more than a missing one. */
static void note_failure(struct search *search, struct error *error)
{
    bool keeps_earlier = search->failure && search->failure->code != ENOENT;
    error_free(keeps_earlier ? error : search->failure);
    search->failure = keeps_earlier ? search->failure : error;
}

static void try_path(struct search *search, const char *folder, const char *separator,
                     const char *name)
{
    if (search->found)
        return;
    AUTO_FREE char *path = xformat("%s%s%s", folder, separator, name);
    struct elf_file *file = NULL;
    struct error *error =
        elf_file_open(path, &file) ?: check_file(search->system, file, search->head);
    if (!error) {
        search->found = file;
        return;
    }
    elf_file_close(file);
    note_failure(search, error);
}

static struct error *open_file(const struct core_system *system, const struct mapping *mapping,
                               struct elf_file **opened)
{
    AUTO_FREE char *path = mapping_file_path(mapping);
    AUTO_ELF_FILE struct elf_file *head = open_head(system, mapping);
    struct search search = {system, head};
    for (const char *const *root = system->sysroots; *root; root++) {
        try_path(&search, *root, "", path);
        try_path(&search, *root, "/", text_base_name(path));
    }
    struct error *objection = has_build_id(head) ? NULL : check_history(system, mapping, path);
    if (objection)
        note_failure(&search, objection);
    else
        try_path(&search, "", "", path);
    *opened = search.found;
    if (!search.found)
        return error_advise(search.failure, "give the folder of the one that ran with --sysroot");
    error_free(search.failure);
    return has_build_id(head)
               ? NULL
               : error_new("the core has no build ID for %s, so that may not be the file that ran",
                           search.found->path);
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
        if (segment->start >= files_end && core->files.count) /* or it may be any file's */
            visit(visit_context,
                  &(struct mapping){segment->start, segment->end,
                                    .path = segment->start == vdso ? "[vdso]" : ""},
                  segment->is_code);
    }
}

static const struct elf_file *binary_of(struct core_system *system, const struct mapping *mapping)
{
    uint32_t head = map_get(&system->heads, mapping->start);
    if (head == MAP_ABSENT)
        return NULL;
    bool is_new = !id_map_find(&system->binaries, head);
    struct elf_file **file = id_map_intern(&system->binaries, head, NULL);
    if (is_new)
        error_free(open_file(system, mapping, file));
    return *file;
}

/* A core leaves out the mappings of files that nothing has written to. */
static size_t read_left_out(struct core_system *system, uint64_t address, void *out, size_t size)
{
    const struct core_file *core = system->core;
    const struct core_segment *listed = core_file_segment_at(core, address);
    size_t before = count_at_most(core->files.items, core->files.count, start, address);
    const struct mapping *mapping = before ? &core->files.items[before - 1] : NULL;
    if (!mapping || address >= mapping->end || (listed && address - listed->start < listed->size))
        return 0;
    const struct elf_file *file = binary_of(system, mapping);
    off_t offset = (off_t)(mapping->file_offset + address - mapping->start);
    ssize_t got = file ? pread(file->fd, out, MIN(size, mapping->end - address), offset) : 0;
    return MAX(got, 0);
}

static size_t read_memory(void *context, pid_t tid, uint64_t address, void *out, size_t size)
{
    (void)tid;
    struct core_system *system = context;
    return core_file_read(system->core, address, out, size)
               ?: read_left_out(system, address, out, size);
}

/* A perf map here could be that of any process with the same ID, so none is new enough. */
void core_system_init(struct core_system *system, const struct core_file *core,
                      const char *const *sysroots)
{
    *system = (struct core_system){system_of_the_past(core->arch, INT64_MAX), core, sysroots};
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
    /* A part that is mapped once more, as V8's builtins are, may lie before the file's start. */
    VECTOR_EACH(mapping, &core->files)
        if (map_get(&latest, hash_text(mapping->path)) != MAP_ABSENT)
            map_intern(&system->heads, mapping->start, map_get(&latest, hash_text(mapping->path)));
}

void core_system_deinit(struct core_system *system)
{
    VECTOR_EACH(file, &system->binaries)
        elf_file_close(*file);
    id_map_deinit(&system->binaries);
    map_deinit(&system->heads);
}
