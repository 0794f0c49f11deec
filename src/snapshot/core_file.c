#include "snapshot/core_file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/search.h"
#include "base/sort.h"

enum { MOST_SEGMENTS = 1 << 22, MOST_NOTE_BYTES = 1 << 30 };

#define ROOM_REMEDY "see that 'ulimit -c' and the disk leave room for a whole core"

/* In the kernel's struct elf_prstatus and struct elf_prpsinfo, on every 64-bit architecture. */
enum { STATUS_SIGNAL = 12, STATUS_TID = 32, STATUS_REGISTERS = 112, INFO_PID = 24, INFO_NAME = 40 };

/* Appends a part of the file, or as much of it as there is. */
static struct cursor read_part(const struct core_file *core, uint64_t offset, uint64_t size,
                               struct buffer *buffer)
{
    uint64_t file_size = core->status.st_size;
    size = MIN(size, file_size - MIN(offset, file_size));
    uint8_t *bytes = size ? buffer_extend(buffer, size) : NULL;
    ssize_t got = pread(core->fd, bytes, size, offset);
    buffer->size -= size - MAX(got, 0);
    return cursor_over(bytes, MAX(got, 0), core->arch && core->arch->big_endian);
}

#define FIELD(record, type, member)                                                                \
    cursor_unsigned((struct cursor[]){cursor_after(record, offsetof(type, member))},               \
                    sizeof((type){0}.member))

static struct error *identify(struct core_file *core, struct cursor *header)
{
    const uint8_t *identity = cursor_take(&(struct cursor){header->at, header->end}, SELFMAG);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0)
        return error_advise(
            error_new("it is not a core"),
            "if it is a compressed one, unpack it, as 'coredumpctl dump -o FILE' does");
    if (cursor_left(header) < sizeof(Elf64_Ehdr))
        return error_advise(error_new("it is truncated in its header"), ROOM_REMEDY);
    header->big_endian = identity[EI_DATA] == ELFDATA2MSB;
    if (FIELD(*header, Elf64_Ehdr, e_type) != ET_CORE)
        return error_advise(error_new("it is a program or a library, not a core"),
                            "give the core alone, or a running process with -p");
    const struct arch *arch = arch_for_machine(FIELD(*header, Elf64_Ehdr, e_machine));
    if (!arch || identity[EI_CLASS] != ELFCLASS64 || arch->big_endian != header->big_endian)
        return error_advise(
            error_new("it is of a 32-bit program, or of an unknown machine"),
            "backstay reads cores of 64-bit programs for x86_64, aarch64 and s390x");
    core->arch = arch;
    return NULL;
}

/* A count that the header has no room for is in a section header, at the end of the file. */
static uint64_t count_segments(const struct core_file *core, struct cursor header)
{
    uint64_t count = FIELD(header, Elf64_Ehdr, e_phnum);
    if (count != PN_XNUM)
        return count;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    struct cursor section =
        read_part(core, FIELD(header, Elf64_Ehdr, e_shoff), sizeof(Elf64_Shdr), &bytes);
    if (cursor_left(&section) == sizeof(Elf64_Shdr))
        return FIELD(section, Elf64_Shdr, sh_info);
    /* In a truncated core of the kernel's, the first segment tells where their table ends. */
    uint64_t start = FIELD(header, Elf64_Ehdr, e_phoff);
    struct cursor first = read_part(core, start, sizeof(Elf64_Phdr), &bytes);
    return (FIELD(first, Elf64_Phdr, p_offset) - start) / sizeof(Elf64_Phdr);
}

static struct error *take_segment(struct core_file *core, struct cursor entry)
{
    uint32_t type = FIELD(entry, Elf64_Phdr, p_type);
    uint64_t start = FIELD(entry, Elf64_Phdr, p_vaddr), length = FIELD(entry, Elf64_Phdr, p_memsz);
    uint64_t offset = FIELD(entry, Elf64_Phdr, p_offset), size = FIELD(entry, Elf64_Phdr, p_filesz);
    if (offset > INT64_MAX || size > INT64_MAX - offset || start + length < start)
        return error_new("its table of segments is corrupt");
    core->whole_size = MAX(core->whole_size, size ? offset + size : 0);
    if (type == PT_NOTE && size > MOST_NOTE_BYTES - core->notes.size)
        return error_new("its notes take more than %d MB", MOST_NOTE_BYTES >> 20);
    if (type == PT_NOTE)
        read_part(core, offset, size, &core->notes);
    if (type == PT_LOAD && length)
        vector_push(&core->segments,
                    (struct core_segment){start, start + length, offset, MIN(size, length),
                                          FIELD(entry, Elf64_Phdr, p_flags) & PF_X});
    return NULL;
}

static struct error *read_segments(struct core_file *core, struct cursor header)
{
    uint64_t count = count_segments(core, header), offset = FIELD(header, Elf64_Ehdr, e_phoff);
    if (count > MOST_SEGMENTS)
        return error_new("it has more than %d segments", MOST_SEGMENTS);
    AUTO(buffer_deinit) struct buffer bytes = {0};
    struct cursor table = read_part(core, offset, count * sizeof(Elf64_Phdr), &bytes);
    core->whole_size = MAX(offset + count * sizeof(Elf64_Phdr), sizeof(Elf64_Ehdr));
    while (cursor_left(&table) >= sizeof(Elf64_Phdr))
        TRY(take_segment(core, cursor_split(&table, sizeof(Elf64_Phdr))));
    vector_sort_by(&core->segments, start);
    return NULL;
}

static void take_status(struct core_file *core, struct cursor note)
{
    struct cursor signal = cursor_after(note, STATUS_SIGNAL), tid = cursor_after(note, STATUS_TID);
    struct core_thread thread = {cursor_u32(&tid), cursor_u16(&signal),
                                 .status = cursor_after(note, STATUS_REGISTERS)};
    core->arch->read_core_note(core->arch, NT_PRSTATUS, thread.status, &thread.registers);
    vector_push(&core->threads, thread);
}

static void take_process(struct core_file *core, struct cursor note)
{
    struct cursor pid = cursor_after(note, INFO_PID), name = cursor_after(note, INFO_NAME);
    core->pid = cursor_u32(&pid);
    memcpy(core->name, name.at, MIN(cursor_left(&name), sizeof core->name - 1));
}

/* A count and a page size; then the start, end and page in the file of each; then their paths. */
static void take_files(struct core_file *core, struct cursor note)
{
    uint64_t count = cursor_u64(&note), page_size = cursor_u64(&note);
    struct cursor ranges = cursor_split(&note, MIN(count, MOST_NOTE_BYTES) * 3 * sizeof(uint64_t));
    while (cursor_left(&ranges)) {
        struct mapping mapping = {.start = cursor_u64(&ranges), .build_id = ""};
        mapping.end = cursor_u64(&ranges);
        mapping.file_offset = cursor_u64(&ranges) * page_size;
        mapping.path = cursor_string(&note);
        if (mapping.start < mapping.end && mapping_has_file(&mapping))
            vector_push(&core->files, mapping);
    }
}

/* A thread's other registers follow its status. */
static void take_note(struct core_file *core, uint32_t type, struct cursor note)
{
    if (type == NT_PRSTATUS)
        take_status(core, note);
    else if (type == NT_PRPSINFO)
        take_process(core, note);
    else if (type == NT_AUXV)
        core->auxv = note;
    else if (type == NT_FILE)
        take_files(core, note);
    else if (core->threads.count)
        core->arch->read_core_note(core->arch, type, note, &vector_last(&core->threads)->registers);
}

static bool is_from(struct cursor owner, const char *name)
{
    return cursor_left(&owner) >= strlen(name) && memcmp(owner.at, name, strlen(name)) == 0;
}

static void read_notes(struct core_file *core)
{
    struct cursor notes = cursor_over(core->notes.bytes, core->notes.size, core->arch->big_endian);
    while (cursor_left(&notes)) {
        uint64_t owner_size = cursor_u32(&notes), size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor owner = cursor_split(&notes, roundup(owner_size, 4));
        struct cursor note = cursor_split(&notes, size);
        if (!note.failed && (is_from(owner, "CORE") || is_from(owner, "LINUX")))
            take_note(core, type, note);
        cursor_take(&notes, -size % 4);
    }
    vector_sort_by(&core->files, start);
}

static struct error *read_core(struct core_file *core)
{
    AUTO(buffer_deinit) struct buffer bytes = {0};
    struct cursor header = read_part(core, 0, sizeof(Elf64_Ehdr), &bytes);
    if (!core->status.st_size)
        return error_advise(error_new("it is empty"), ROOM_REMEDY);
    TRY(identify(core, &header));
    TRY(read_segments(core, header));
    read_notes(core);
    if (core->threads.count)
        return NULL;
    if (core->whole_size <= (uint64_t)core->status.st_size)
        return error_new("it has no threads");
    return error_advise(error_new("it is truncated before the notes on its threads"), ROOM_REMEDY);
}

struct error *core_file_open(struct core_file *core, const char *path)
{
    *core = (struct core_file){-1, .auxv = cursor_over(NULL, 0, false)};
    /* Opening a device can have effects, and a pipe cannot be read in any order. */
    if (stat(path, &core->status) == 0 && !S_ISREG(core->status.st_mode))
        return error_advise(error_new("cannot read %s: it is not a regular file", path),
                            "give a file that holds a core");
    core->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (core->fd < 0 && errno == EACCES)
        return error_advise(error_from_errno("cannot read %s", path),
                            "a core is private to its user; use sudo");
    if (core->fd < 0 || fstat(core->fd, &core->status) != 0)
        return error_from_errno("cannot read %s", path);
    return error_wrap(read_core(core), "cannot read %s", path);
}

void core_file_deinit(struct core_file *core)
{
    close_indirect(&core->fd);
    buffer_deinit(&core->notes);
    vector_deinit(&core->threads);
    vector_deinit(&core->segments);
    vector_deinit(&core->files);
}

const struct core_segment *core_file_segment_at(const struct core_file *core, uint64_t address)
{
    size_t below = count_at_most(core->segments.items, core->segments.count, start, address);
    return below && address < core->segments.items[below - 1].end ? &core->segments.items[below - 1]
                                                                  : NULL;
}

size_t core_file_read(const struct core_file *core, uint64_t address, void *out, size_t size)
{
    size_t done = 0;
    for (ssize_t got = 1; got > 0 && done < size; done += MAX(got, 0)) {
        const struct core_segment *segment = core_file_segment_at(core, address + done);
        uint64_t skipped = segment ? address + done - segment->start : 0;
        if (!segment || skipped >= segment->size)
            break;
        got = pread(core->fd, (char *)out + done, MIN(size - done, segment->size - skipped),
                    segment->offset + skipped);
    }
    return done;
}

uint64_t core_file_auxv(const struct core_file *core, uint64_t type)
{
    struct cursor entries = core->auxv;
    for (uint64_t each; (each = cursor_u64(&entries)) != AT_NULL;) {
        uint64_t value = cursor_u64(&entries);
        if (each == type)
            return value;
    }
    return 0;
}
