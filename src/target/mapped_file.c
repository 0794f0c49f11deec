#include "target/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "arch/host.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "linux/proc.h"

enum { LARGEST_SALVAGED_FILE = 256 << 20 };

char *mapped_file_path(const struct mapping *mapping)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(mapping->path);
    if (length > strlen(mark) && strcmp(mapping->path + length - strlen(mark), mark) == 0)
        length -= strlen(mark);
    return memory_check(strndup(mapping->path, length));
}

/* A file made since the mapping may have been given the old one's inode number. */
static bool is_written_since(const struct stat *status, uint64_t time_ns)
{
    uint64_t modified_ns = status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
    uint64_t age_ns = clock_read_ns(CLOCK_REALTIME) - modified_ns;
    return age_ns < clock_now_ns() - time_ns;
}

/* Looks before it opens: opening a device can have effects. Takes the path. With a time of 0, the
 * file may have been written since. */
static int open_if_same(char *path, const struct mapping *mapping, uint64_t time_ns)
{
    struct stat status;
    /* An overlay file system keeps its own bits in the top of an inode number. */
    bool is_same = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   (uint32_t)status.st_ino == (uint32_t)mapping->inode &&
                   !(time_ns && is_written_since(&status, time_ns));
    int fd = is_same ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    free(path);
    return fd;
}

int mapped_file_open(pid_t tid, const struct mapping *mapping, uint64_t time_ns)
{
    /* Its own root comes first: in another mount namespace, equal inode numbers prove little. */
    int fd = open_if_same(xformat("/proc/%d/root%s", tid, mapping->path), mapping, time_ns);
    if (fd < 0)
        fd = open_if_same(xstrdup(mapping->path), mapping, time_ns);
    if (fd < 0)
        fd = open_if_same(xformat("/proc/%d/exe", tid), mapping, time_ns);
    if (fd < 0) /* only a privileged user may follow these links */
        fd = open_if_same(
            xformat("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end),
            mapping, time_ns);
    return fd;
}

int mapped_file_open_log(pid_t tid, const struct mapping *mapping)
{
    return tid ? mapped_file_open(tid, mapping, 0)
               : open_if_same(xstrdup(mapping->path), mapping, 0);
}

struct salvage {
    pid_t tid;
    uint64_t inode;
    struct buffer file;
};

/* Where segments share a page, the first is kept: later ones are written to by the loader. */
static void salvage_part(void *context, const struct mapping *part, bool is_code)
{
    (void)is_code;
    struct salvage *salvage = context;
    struct buffer *file = &salvage->file;
    uint64_t had = file->size, end = part->file_offset + (part->end - part->start);
    if (part->inode != salvage->inode || end <= had || end > LARGEST_SALVAGED_FILE ||
        (had ? memcmp(file->bytes, ELFMAG, SELFMAG) != 0 : part->file_offset != 0))
        return;
    memset(buffer_extend(file, end - had), 0, end - had);
    uint64_t from = MAX(had, part->file_offset);
    proc_read_memory(salvage->tid, part->start + (from - part->file_offset), file->bytes + from,
                     end - from);
}

struct elf_file *mapped_file_salvage(pid_t tid, const struct mapping *mapping)
{
    struct salvage salvage = {tid, mapping->inode};
    proc_each_mapping(tid, salvage_part, &salvage);
    AUTO(buffer_deinit) struct buffer bytes = salvage.file;
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes.bytes;
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    AUTO_FREE char *path = mapped_file_path(mapping);
    struct elf_file *file = NULL;
    error_free(elf_file_from_memory(bytes.bytes, bytes.size, path, &file));
    return file;
}

struct elf_file *mapped_file_wrap(const struct mapping *mapping)
{
    size_t size = mapping->end - mapping->start;
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr code;
    } headers = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
          host_arch->big_endian ? ELFDATA2MSB : ELFDATA2LSB, EV_CURRENT},
         ET_DYN,
         host_arch->elf_machine,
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
    struct elf_file *file = NULL;
    error_free(elf_file_from_memory(bytes.bytes, bytes.size, mapping->path, &file));
    return file;
}
