#include "binary/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "binary/elf/compressed_section.h"
#include "binary/elf/go_module.h"

enum { LONGEST_BUILD_ID = 256, MOST_SEGMENTS = 2048, MOST_SECTIONS = 1 << 20 };

struct unpacked_section {
    const Elf_Scn *section;
    Elf_Data data; /* zeroed if it could not be unpacked */
};

struct elf_unpacked {
    VECTOR(struct unpacked_section) sections;
};

static char *read_build_id(Elf *elf)
{
    const uint8_t *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, (const void **)&bytes);
    size = MIN(size, LONGEST_BUILD_ID);
    char *text = xcalloc(2 * MAX(size, 0) + 1, 1);
    for (ssize_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t size)
{
    uint64_t file_size = file->status.st_size;
    return size == 0 || (offset <= file_size && size <= file_size - offset);
}

static struct error *read_segments(struct elf_file *file)
{
    size_t count;
    if (!holds(file, file->header.e_phoff, file->header.e_phnum * file->header.e_phentsize))
        return error_new("the file is truncated in its program headers");
    if (elf_getphdrnum(file->elf, &count) != 0)
        return error_new("its program headers are corrupt");
    if (count > MOST_SEGMENTS)
        return error_new("it has more than %d segments", MOST_SEGMENTS);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(file->elf, i, &segment))
            return error_new("its program headers are corrupt");
        vector_push(&file->segments, segment);
    }
    return NULL;
}

static struct error *check_compression(const struct elf_file *file, const GElf_Shdr *header,
                                       const char *name)
{
    if (!compressed_section_is_marked(header, name))
        return NULL;
    uint8_t start[COMPRESSED_SECTION_HEADER_ROOM];
    ssize_t size = pread(file->fd, start, MIN(sizeof start, header->sh_size), header->sh_offset);
    struct compressed_section section;
    if (size < 0 || !compressed_section_parse(&section, &file->header, header, start, size))
        return NULL;
    return error_wrap(compressed_section_check(&section), "cannot unpack %s", name);
}

/* libelf would unpack the names of the sections at the first one that is asked for. */
static struct error *check_sections(const struct elf_file *file)
{
    size_t count, names;
    GElf_Shdr header;
    if (elf_getshdrnum(file->elf, &count) == 0 && count > MOST_SECTIONS)
        return error_new("it has more than %d sections", MOST_SECTIONS);
    if (elf_getshdrstrndx(file->elf, &names) != 0 ||
        !gelf_getshdr(elf_getscn(file->elf, names), &header))
        return NULL;
    return check_compression(file, &header, "the names of its sections");
}

static struct error *read_headers(struct elf_file *file)
{
    char magic[SELFMAG];
    if (fstat(file->fd, &file->status) != 0 || !S_ISREG(file->status.st_mode))
        return error_new("not a regular file");
    if (pread(file->fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return error_new("not an ELF file");
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (!gelf_getehdr(file->elf, &file->header))
        return error_new("its ELF header is truncated or corrupt");
    const struct arch *arch = arch_for_machine(file->header.e_machine);
    if (arch && file->header.e_ident[EI_CLASS] == ELFCLASS64 &&
        (file->header.e_ident[EI_DATA] == ELFDATA2MSB) == arch->big_endian)
        file->arch = arch;
    TRY(read_segments(file));
    TRY(check_sections(file));
    file->build_id = read_build_id(file->elf);
    return NULL;
}

struct error *elf_file_adopt(int fd, const char *path, struct elf_file **opened)
{
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->path = xstrdup(path);
    file->fd = fd;
    file->root_fd = -1;
    file->unpacked = xcalloc(1, sizeof *file->unpacked);
    file->go_module = xcalloc(1, sizeof *file->go_module);
    struct error *error = read_headers(file);
    if (error)
        elf_file_close(file);
    else
        *opened = file;
    return error_wrap(error, "cannot read %s", path);
}

struct error *elf_file_open(const char *path, struct elf_file **opened)
{
    /* Opening a device can have effects, and without O_NONBLOCK a named pipe would hang. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_new("cannot read %s: not a regular file", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? error_from_errno("cannot read %s", path) : elf_file_adopt(fd, path, opened);
}

struct error *elf_file_from_memory(const void *bytes, size_t size, const char *name,
                                   struct elf_file **opened)
{
    int fd = memfd_create("backstay-elf", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, bytes, size) == (ssize_t)size)
        return elf_file_adopt(fd, name, opened);
    struct error *error = error_from_errno("cannot copy %s", name);
    close_indirect(&fd);
    return error;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    if (file->mapping)
        munmap(file->mapping, file->status.st_size);
    elf_end(file->elf);
    close(file->fd);
    close_indirect(&file->root_fd);
    VECTOR_EACH(section, &file->unpacked->sections)
        free(section->data.d_buf);
    vector_deinit(&file->unpacked->sections);
    free(file->unpacked);
    free(file->go_module);
    vector_deinit(&file->segments);
    free(file->build_id);
    free(file->path);
    free(file);
}

static bool is_complete(const struct elf_file *file)
{
    VECTOR_EACH(segment, &file->segments)
        if (segment->p_type == PT_LOAD && !holds(file, segment->p_offset, segment->p_filesz))
            return false;
    return holds(file, file->header.e_shoff, file->header.e_shnum * file->header.e_shentsize);
}

struct error *elf_file_require_sound(const struct elf_file *file)
{
    const char *machine = dwelf_elf_e_machine_string(file->header.e_machine);
    if (!file->arch)
        return error_new("cannot read %s: backstay does not know its machine (%s, %d-bit)",
                         file->path, machine ? machine : "unnamed",
                         file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 64 : 32);
    if (!is_complete(file))
        return error_new("cannot read %s: the file is truncated", file->path);
    return error_wrap(elf_file_check_compression(file), "cannot read %s", file->path);
}

/* "" if it has none. */
static const char *section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return "";
    return elf_strptr(file->elf, names, header->sh_name) ?: "";
}

struct error *elf_file_check_compression(const struct elf_file *file)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header))
            TRY(check_compression(file, &header, section_name(file, &header)));
    return NULL;
}

bool elf_file_is_unchanged(const struct elf_file *file)
{
    struct stat now;
    return fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
           now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec;
}

Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && strcmp(section_name(file, header), name) == 0)
            return section;
    return NULL;
}

/* Of a section that is marked as compressed. */
static const Elf_Data *unpacked_data(const struct elf_file *file, Elf_Scn *section,
                                     const GElf_Shdr *header)
{
    VECTOR_EACH(known, &file->unpacked->sections)
        if (known->section == section)
            return &known->data;
    const Elf_Data *raw = elf_rawdata(section, NULL);
    struct compressed_section compressed;
    if (!raw ||
        !compressed_section_parse(&compressed, &file->header, header, raw->d_buf, raw->d_size))
        return raw;
    struct unpacked_section unpacked = {section};
    error_free(compressed_section_unpack(&compressed, UINT64_MAX, &unpacked.data));
    vector_push(&file->unpacked->sections, unpacked);
    return &vector_last(&file->unpacked->sections)->data;
}

bool elf_file_section(const struct elf_file *file, const char *name, struct elf_bytes *contents)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_find_section(file, name, &header);
    if (!section && strncmp(name, ".debug_", strlen(".debug_")) == 0) {
        AUTO_FREE char *older_name = xformat(".z%s", name + 1);
        return elf_file_section(file, older_name, contents);
    }
    if (!section)
        return false;
    const Elf_Data *data = compressed_section_is_marked(&header, name)
                               ? unpacked_data(file, section, &header)
                               : elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return false;
    *contents = (struct elf_bytes){data->d_buf, data->d_size, header.sh_addr};
    return true;
}

struct elf_bytes elf_file_raw_section(const struct elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return (struct elf_bytes){0};
    const Elf_Data *data = compressed_section_is_marked(&header, "")
                               ? unpacked_data(file, section, &header)
                               : elf_rawdata(section, NULL);
    return data && data->d_buf ? (struct elf_bytes){data->d_buf, data->d_size, header.sh_addr}
                               : (struct elf_bytes){0};
}

struct cursor elf_file_section_cursor(const struct elf_file *file, const char *name)
{
    struct elf_bytes contents = {0};
    elf_file_section(file, name, &contents);
    return elf_file_cursor(file, &contents);
}

const GElf_Phdr *elf_file_find_segment(const struct elf_file *file, uint32_t type)
{
    VECTOR_EACH(segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

uint64_t elf_file_dynamic_value(const struct elf_file *file, uint64_t wanted)
{
    const GElf_Phdr *segment = elf_file_find_segment(file, PT_DYNAMIC);
    struct elf_bytes dynamic;
    if (!segment || !elf_file_loaded(file, segment->p_vaddr, segment->p_filesz, &dynamic))
        return 0;
    struct cursor cursor = elf_file_cursor(file, &dynamic);
    size_t word = gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
    for (uint64_t tag; (tag = cursor_unsigned(&cursor, word)) != DT_NULL;) {
        uint64_t value = cursor_unsigned(&cursor, word);
        if (tag == wanted)
            return value;
    }
    return 0;
}

const GElf_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t link_address)
{
    VECTOR_EACH(segment, &file->segments)
        if (segment->p_type == PT_LOAD && link_address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

/* Finds loaded bytes in the file, and shortens `size` to what their segment has. */
static off_t locate(const struct elf_file *file, uint64_t link_address, size_t *size)
{
    const GElf_Phdr *segment = elf_file_segment_at(file, link_address);
    uint64_t skipped = segment ? link_address - segment->p_vaddr : 0;
    *size = segment ? MIN(*size, segment->p_filesz - skipped) : 0;
    return segment ? segment->p_offset + skipped : 0;
}

bool elf_file_loaded(const struct elf_file *file, uint64_t link_address, size_t size,
                     struct elf_bytes *contents)
{
    off_t offset = locate(file, link_address, &size);
    Elf_Data *data = size ? elf_getdata_rawchunk(file->elf, offset, size, ELF_T_BYTE) : NULL;
    if (data)
        *contents = (struct elf_bytes){data->d_buf, data->d_size, link_address};
    return data;
}

size_t elf_file_peek(const struct elf_file *file, uint64_t link_address, void *out, size_t size)
{
    off_t offset = locate(file, link_address, &size);
    ssize_t got = pread(file->fd, out, size, offset);
    return MAX(got, 0);
}

const uint8_t *elf_file_map(struct elf_file *file)
{
    if (!elf_file_is_unchanged(file))
        return NULL;
    if (!file->mapping) {
        void *mapping = mmap(NULL, file->status.st_size, PROT_READ, MAP_PRIVATE, file->fd, 0);
        file->mapping = mapping == MAP_FAILED ? NULL : mapping;
    }
    return file->mapping;
}
