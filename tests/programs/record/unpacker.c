/* unpacker PROGRAM: starts a dynamic program as a compressed executable does. It copies that into
 * anonymous memory, maps its loader, and hands over. Link it statically. For x86-64. */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, ROOM = 16 << 20, PRIVATE = MAP_PRIVATE | MAP_FIXED };

struct loaded {
    char *base, *interpreter;
    Elf64_Ehdr header;
};

static void load_segment(char *base, const Elf64_Phdr *segment, int fd, int is_copied)
{
    size_t skew = segment->p_vaddr % PAGE;
    char *start = base + segment->p_vaddr;
    int rights = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                 (segment->p_flags & PF_X ? PROT_EXEC : 0);
    off_t offset = segment->p_offset;
    if (!is_copied && !(segment->p_flags & PF_W)) {
        if (mmap(start - skew, skew + segment->p_filesz, rights, PRIVATE, fd, offset - skew) ==
            MAP_FAILED)
            abort();
    } else if (pread(fd, start, segment->p_filesz, offset) < 0) {
        abort();
    }
    mprotect(start - skew, skew + segment->p_memsz, rights);
}

static struct loaded load(const char *path, int is_copied)
{
    struct loaded file = {
        mmap(NULL, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    int fd = open(path, O_RDONLY);
    if (read(fd, &file.header, sizeof file.header) != sizeof file.header)
        abort();
    for (int i = 0; i < file.header.e_phnum; i++) {
        Elf64_Phdr segment;
        if (read(fd, &segment, sizeof segment) != sizeof segment)
            abort();
        if (segment.p_type == PT_LOAD)
            load_segment(file.base, &segment, fd, is_copied);
        if (segment.p_type == PT_INTERP)
            file.interpreter = file.base + segment.p_vaddr;
    }
    close(fd);
    return file;
}

int main(int argc, char **argv, char **environment)
{
    struct loaded program = load(argv[argc - 1], 1), loader = load(program.interpreter, 0);
    while (*environment++)
        continue;
    for (Elf64_auxv_t *entry = (Elf64_auxv_t *)environment; entry->a_type; entry++) {
        uint64_t *value = &entry->a_un.a_val;
        if (entry->a_type == AT_PHDR)
            *value = (uintptr_t)program.base + program.header.e_phoff;
        else if (entry->a_type == AT_PHNUM)
            *value = program.header.e_phnum;
        else if (entry->a_type == AT_ENTRY)
            *value = (uintptr_t)program.base + program.header.e_entry;
        else if (entry->a_type == AT_BASE)
            *value = (uintptr_t)loader.base;
    }
    char *start = loader.base + loader.header.e_entry;
    __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(argv - 1), "r"(start) : "memory");
}
