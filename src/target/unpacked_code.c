#include "target/unpacked_code.h"

#include "base/buffer.h"
#include "target/moved_text.h"

enum {
    MOST_SEARCHES = 16, /* in one process, which unpacks itself before it generates other code */
    MOST_CANDIDATES = 8,
    MOST_SEGMENTS = 64,
    LARGEST_FILE = 256 << 20,
};

/* The headers of a file, as a process has them. */
struct loaded_file {
    const struct system *system;
    pid_t tid;
    uint64_t load_bias;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
};

static bool read_all(const struct loaded_file *file, uint64_t address, void *out, size_t size)
{
    return file->system->read(file->system->context, file->tid, address, out, size) == size;
}

static bool read_headers(struct loaded_file *file, uint64_t start)
{
    const Elf64_Ehdr *header = &file->header;
    if (!read_all(file, start, &file->header, sizeof *header) ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != file->system->arch->elf_machine ||
        header->e_phentsize != sizeof *file->segments || header->e_phnum > MOST_SEGMENTS ||
        !read_all(file, start + header->e_phoff, file->segments,
                  header->e_phnum * sizeof *file->segments))
        return false;
    for (const Elf64_Phdr *part = file->segments; part < file->segments + header->e_phnum; part++) {
        if (part->p_type == PT_LOAD && part->p_offset == 0) {
            file->load_bias = start - part->p_vaddr;
            return true;
        }
    }
    return false;
}

static bool has_code_at(const struct loaded_file *file, uint64_t address)
{
    for (size_t i = 0; i < file->header.e_phnum; i++) {
        const Elf64_Phdr *part = &file->segments[i];
        if (part->p_type == PT_LOAD && part->p_flags & PF_X &&
            address - file->load_bias - part->p_vaddr < part->p_filesz)
            return true;
    }
    return false;
}

/* The dynamic loader has turned some of the addresses in this segment into running ones. */
static void restore_dynamic(const struct loaded_file *file, const Elf64_Phdr *segment,
                            struct buffer *bytes)
{
    Elf64_Dyn entry;
    if (segment->p_offset > bytes->size || segment->p_filesz > bytes->size - segment->p_offset)
        return;
    for (size_t at = 0; at + sizeof entry <= segment->p_filesz; at += sizeof entry) {
        memcpy(&entry, bytes->bytes + segment->p_offset + at, sizeof entry);
        if (entry.d_un.d_ptr - file->load_bias < LARGEST_FILE)
            entry.d_un.d_ptr -= file->load_bias;
        memcpy(bytes->bytes + segment->p_offset + at, &entry, sizeof entry);
    }
}

/* Puts the loaded parts back at their offsets. NULL if one is missing. */
static struct elf_file *rebuild(const struct loaded_file *file, const char *name)
{
    AUTO(buffer_deinit) struct buffer bytes = {0};
    Elf64_Ehdr header = file->header;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    buffer_bytes(&bytes, &header, sizeof header);
    for (const Elf64_Phdr *part = file->segments; part < file->segments + header.e_phnum; part++) {
        if (part->p_type != PT_LOAD)
            continue;
        if (part->p_offset > LARGEST_FILE || part->p_filesz > LARGEST_FILE - part->p_offset)
            return NULL;
        size_t extra = MAX(part->p_offset + part->p_filesz, bytes.size) - bytes.size;
        memset(buffer_extend(&bytes, extra), 0, extra);
        if (!read_all(file, file->load_bias + part->p_vaddr, bytes.bytes + part->p_offset,
                      part->p_filesz))
            return NULL;
    }
    for (const Elf64_Phdr *part = file->segments; part < file->segments + header.e_phnum; part++)
        if (part->p_type == PT_DYNAMIC)
            restore_dynamic(file, part, &bytes);
    memcpy(bytes.bytes, &header, sizeof header);
    struct elf_file *rebuilt = NULL;
    error_free(elf_file_from_memory(bytes.bytes, bytes.size, name, &rebuilt));
    return rebuilt;
}

static bool adopt(struct process *process, const struct loaded_file *file)
{
    AUTO_FREE char *name = xformat("%s[unpacked]", process->name);
    struct elf_file *rebuilt = rebuild(file, name);
    if (!rebuilt)
        return false;
    struct images *images = process->space.images;
    struct code_region all = {0, UINT64_MAX, file->load_bias, images_add_file(images, rebuilt)};
    images_hold(images, all.image);
    bool is_adopted = moved_text_claim(&process->space, file->tid, all);
    images_release(images, all.image);
    return is_adopted;
}

/* The starts of the last few mappings without a file, up to an address. */
struct candidates {
    uint64_t address;
    size_t count;
    uint64_t starts[MOST_CANDIDATES]; /* a ring */
};

static void note_mapping(void *context, const struct mapping *mapping, bool is_code)
{
    (void)is_code;
    struct candidates *candidates = context;
    if (mapping->start <= candidates->address && !mapping_has_file(mapping))
        candidates->starts[candidates->count++ % MOST_CANDIDATES] = mapping->start;
}

bool unpacked_code_adopt(const struct thread *thread, uint64_t address)
{
    struct process *process = thread->process;
    struct map *searched = &process->generated.searched_regions;
    const struct code_region *region = address_space_find(&process->space, address);
    if (!region || searched->count == MOST_SEARCHES ||
        map_get(searched, region->start) != MAP_ABSENT)
        return false;
    map_set(searched, region->start, true);
    struct loaded_file file = {process->space.images->system, thread->tid};
    struct candidates candidates = {address};
    file.system->each_mapping(file.system->context, thread->tid, note_mapping, &candidates);
    for (size_t i = 0; i < MIN(candidates.count, MOST_CANDIDATES); i++)
        if (read_headers(&file, candidates.starts[i]) && has_code_at(&file, address))
            return adopt(process, &file);
    return false;
}
