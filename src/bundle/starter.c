/* Stands in the archive for a program, whose real file is in ../bundled/ with a loader and all its
 * libraries. The kernel finds a loader only by a fixed path. So this maps the loader by itself, and
 * enters it as if the user had typed `ld.so OPTIONS PROGRAM ARGUMENTS`.
 *
 * There is no exec, so the process keeps its name, its command line, its environment and its
 * /proc/self/exe, by which backstay finds its agents and the translator starts itself again.
 *
 * Nothing relocates this program, so its data must hold no pointer. */
#include "arch/starter.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "bundle/hiding.h"

#define CALL(name, ...) CALL_WITH(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define CALL_WITH(number, a, b, c, d, e, f, ...)                                                   \
    starter_call((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), number)

#define FOLDER       "../bundled/"
#define LOADER_PATH  FOLDER "ld.so"
#define PROGRAM_PATH FOLDER STARTER_PROGRAM

enum { CANNOT_RUN = 126, MOST_SEGMENTS = 32 };

struct loader {
    long fd;
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    uintptr_t base;
};

static char loader_path[PATH_MAX + sizeof LOADER_PATH];
static char program_path[PATH_MAX + sizeof PROGRAM_PATH];

static size_t length_of(const char *text)
{
    return strnlen(text, SSIZE_MAX);
}

static void say(const char *text)
{
    CALL(write, STDERR_FILENO, text, length_of(text));
}

static _Noreturn void fail(const char *before, const char *subject, const char *after)
{
    say("backstay: ");
    say(before);
    say(subject);
    say(after);
    for (;;)
        CALL(exit_group, CANNOT_RUN);
}

/* If there is no such entry, the value of the last one, which means nothing. */
static uintptr_t *auxiliary_value(uintptr_t *auxiliary, uintptr_t type)
{
    while (auxiliary[0] != type && auxiliary[0] != AT_NULL)
        auxiliary += 2;
    return auxiliary + 1;
}

/* Without /proc, the path that was run will do, unless it is a link. */
static void find_files(const char *path_as_run)
{
    long size = CALL(readlinkat, AT_FDCWD, "/proc/self/exe", loader_path, PATH_MAX);
    if (size < 0) {
        size = strnlen(path_as_run, PATH_MAX);
        memcpy(loader_path, path_as_run, size);
    }
    while (size && loader_path[size - 1] != '/')
        size--;
    memcpy(program_path, loader_path, size);
    memcpy(loader_path + size, LOADER_PATH, sizeof LOADER_PATH);
    memcpy(program_path + size, PROGRAM_PATH, sizeof PROGRAM_PATH);
}

static _Noreturn void fail_to_load(const char *cause)
{
    fail(cause, loader_path, "; keep the unpacked folder whole, and link to its bin/backstay\n");
}

static void read_loader(const struct loader *loader, void *to, size_t size, uint64_t offset)
{
    if (CALL(pread64, loader->fd, to, size, offset) != (long)size)
        fail_to_load("cannot read ");
}

static void open_loader(struct loader *loader)
{
    const Elf64_Ehdr *header = &loader->header;
    loader->fd = CALL(openat, AT_FDCWD, loader_path, O_RDONLY);
    read_loader(loader, &loader->header, sizeof *header, 0);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phnum > MOST_SEGMENTS)
        fail_to_load("there is no loader in ");
    read_loader(loader, loader->segments, header->e_phnum * sizeof(Elf64_Phdr), header->e_phoff);
}

static uintptr_t map(uintptr_t address, size_t size, int protection, int flags, long fd,
                     uint64_t offset)
{
    long result = CALL(mmap, address, size, protection, MAP_PRIVATE | flags, fd, offset);
    if (result < 0)
        fail("cannot map ", loader_path, " into memory\n");
    return result;
}

static void map_segment(const struct loader *loader, const Elf64_Phdr *segment, size_t page_size)
{
    int protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uintptr_t start = loader->base + segment->p_vaddr, slack = start % page_size;
    uintptr_t file_end = start + segment->p_filesz;
    map(start - slack, slack + segment->p_memsz, protection, MAP_FIXED | MAP_ANONYMOUS, -1, 0);
    map(start - slack, slack + segment->p_filesz, protection, MAP_FIXED, loader->fd,
        segment->p_offset - slack);
    if (segment->p_memsz > segment->p_filesz)
        memset((void *)file_end, 0, -file_end % page_size);
}

static void map_loader(struct loader *loader, size_t page_size)
{
    const Elf64_Phdr *end = loader->segments + loader->header.e_phnum;
    size_t size = 0;
    for (const Elf64_Phdr *segment = loader->segments; segment < end; segment++)
        size = MAX(size, segment->p_vaddr + segment->p_memsz);
    loader->base = map(0, size, PROT_NONE, MAP_ANONYMOUS, -1, 0);
    for (const Elf64_Phdr *segment = loader->segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            map_segment(loader, segment, page_size);
    CALL(close, loader->fd);
}

/* The user's arguments stay where they are. $ORIGIN can stand for a path that has a colon. */
static void add_arguments(uintptr_t *stack)
{
    static const char options[] =
        "--inhibit-cache\0--library-path\0$ORIGIN\0--preload\0" STARTER_PRELOAD "\0--argv0";
    uintptr_t count = stack[STARTER_ADDED_WORDS], name = stack[STARTER_ADDED_WORDS + 1];
    *stack++ = count + STARTER_ADDED_WORDS;
    *stack++ = (uintptr_t)loader_path;
    for (const char *option = options; option < options + sizeof options;
         option += length_of(option) + 1)
        *stack++ = (uintptr_t)option;
    *stack++ = name;
    *stack = (uintptr_t)program_path;
}

uintptr_t starter_main(uintptr_t *stack)
{
    uintptr_t count = stack[STARTER_ADDED_WORDS];
    uintptr_t *environment = stack + STARTER_ADDED_WORDS + 1 + count + 1, *auxiliary = environment;
    while (*auxiliary++)
        continue;
    if (!count)
        fail("cannot run without a name in ", "argv[0]", "\n");
    find_files((const char *)*auxiliary_value(auxiliary, AT_EXECFN));
    /* Anyone could put a hard link to this file beside a loader of their own. */
    if (*auxiliary_value(auxiliary, AT_SECURE))
        fail("the archive's program cannot be ", "setuid or have file capabilities",
             "; use sudo\n");

    struct loader loader = {0};
    open_loader(&loader);
    map_loader(&loader, *auxiliary_value(auxiliary, AT_PAGESZ));
    *auxiliary_value(auxiliary, AT_PHDR) = loader.base + loader.header.e_phoff;
    *auxiliary_value(auxiliary, AT_PHNUM) = loader.header.e_phnum;
    *auxiliary_value(auxiliary, AT_ENTRY) = loader.base + loader.header.e_entry;
    hiding_change((char **)environment, HIDING_SHOWN, HIDING_HIDDEN);
    add_arguments(stack);
    return loader.base + loader.header.e_entry;
}
