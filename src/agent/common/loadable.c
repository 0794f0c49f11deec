#include "agent/common/loadable.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/common/connection.h"
#include "agent/common/footprint.h"
#include "agent/common/real.h"
#include "agent/common/visibility.h"
#include "base/glibc_release.h"

enum { HEAD_SIZE = 256, MOST_SCRIPTS = 4 }; /* the kernel's limits for "#!" */

enum { LEAST_SPACE_PER_BYTE = 8 };

/* The linker's names for this library's bounds. */
extern HIDDEN const ElfW(Ehdr) __ehdr_start;
extern HIDDEN const char _end[];

static size_t own_size(void)
{
    return (uintptr_t)_end - (uintptr_t)&__ehdr_start;
}

void loadable_count_library(void)
{
    footprint_add(&__ehdr_start, own_size());
}

/* The C library's functions are points of cancellation, and a sanitizer may interpose on them. */
static bool may(int mode, const char *path)
{
    return syscall(SYS_faccessat, AT_FDCWD, path, mode) == 0;
}

static bool read_at(long fd, void *to, size_t size, long offset)
{
    return syscall(SYS_pread64, fd, to, size, offset) > 0;
}

/* A program may bring a glibc of its own, whose loader would refuse to start it with an agent that
 * needs a later one. */
static bool is_too_old(const char *loader)
{
    long fd = syscall(SYS_openat, AT_FDCWD, loader, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    struct stat status = {0};
    fstat(fd, &status);
    void *bytes = REAL(mmap)(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    syscall(SYS_close, fd);
    if (bytes == MAP_FAILED)
        return false;
    unsigned release = glibc_release_in(bytes, status.st_size);
    munmap(bytes, status.st_size);
    return release < GLIBC_FIRST_FOR_AGENTS;
}

/* A static program passes the agent on to its children, unless it is of another kind. */
static bool is_foreign_binary(long fd, const ElfW(Ehdr) * header)
{
    if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
        header->e_machine != __ehdr_start.e_machine)
        return true;
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment = {0};
        char loader[HEAD_SIZE] = "";
        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            break;
        if (segment.p_type == PT_INTERP && read_at(fd, loader, sizeof loader - 1, segment.p_offset))
            return strcmp(basename(loader), LD_SO) != 0 || is_too_old(loader);
    }
    return false;
}

static bool is_foreign(const char *path)
{
    union {
        ElfW(Ehdr) elf;
        char text[HEAD_SIZE + 1];
    } head;
    for (int depth = 0; depth <= MOST_SCRIPTS && may(X_OK, path); depth++) {
        long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd < 0)
            break;
        memset(&head, 0, sizeof head);
        read_at(fd, &head, HEAD_SIZE, 0);
        bool is_found = memcmp(head.text, ELFMAG, SELFMAG) == 0 && is_foreign_binary(fd, &head.elf);
        syscall(SYS_close, fd);
        if (memcmp(head.text, "#!", 2) != 0)
            return is_found;
        char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    return false;
}

static __attribute__((noinline)) bool is_foreign_command(const char *name)
{
    char path[EXEC_PATH_SIZE];
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin", *end;; folder = end + 1) {
        end = strchrnul(folder, ':');
        if (end - folder + 1 + strlen(name) < sizeof path) {
            stpcpy(stpcpy(mempcpy(path, folder, end - folder), end == folder ? "" : "/"), name);
            if (may(X_OK, path))
                return is_foreign(path);
        }
        if (!*end)
            return false;
    }
}

/* A process that has changed its root or its user may have put the library out of reach. */
bool loadable_by(const char *library, const char *name, bool is_searched)
{
    if (!may(R_OK, library) || connection_space_limit() < LEAST_SPACE_PER_BYTE * own_size())
        return false;
    return !name || !(is_searched && !strchr(name, '/') ? is_foreign_command : is_foreign)(name);
}

bool loadable_locate(const char *name, char path[EXEC_PATH_SIZE])
{
    char folder[EXEC_PATH_SIZE] = "";
    const char *slash = strchr(name, '/');
    if (slash && (access(name, X_OK) != 0 || (slash != name && !getcwd(folder, sizeof folder))))
        return false;
    return snprintf(path, EXEC_PATH_SIZE, "%s%s%s", folder, *folder ? "/" : "", name) <
           EXEC_PATH_SIZE;
}
