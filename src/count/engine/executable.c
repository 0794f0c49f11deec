#include "count/engine/executable.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

/* Returns a descriptor, or else sets the verdict. */
static int open_to_run(int folder, const char *path, int flags, long *verdict)
{
    char own_path[32] = "/proc/self/fd/";
    if (!*path && flags & AT_EMPTY_PATH) {
        own_append_number(own_path, sizeof own_path, folder, 10);
        path = own_path;
        flags = 0;
    }
    struct stat status;
    *verdict = OWN_CALL(newfstatat, folder, path, &status, flags & AT_SYMLINK_NOFOLLOW);
    if (*verdict == 0 && !S_ISREG(status.st_mode))
        *verdict = -EACCES;
    if (*verdict == 0) {
        *verdict = OWN_CALL(faccessat2, folder, path, X_OK, AT_EACCESS);
        if (*verdict == -ENOSYS || *verdict == -EPERM)
            *verdict = OWN_CALL(faccessat, folder, path, X_OK);
    }
    if (*verdict)
        return -1;
    int fd = OWN_CALL(openat, folder, path, O_RDONLY);
    *verdict = fd < 0 ? OBSTACLE_UNREADABLE : 0;
    return fd;
}

long executable_read_image(struct elf_image *image)
{
    Elf64_Ehdr *header = &image->header;
    if (OWN_CALL(pread64, image->fd, header, sizeof *header) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return -ENOEXEC;
    if (header->e_ident[EI_CLASS] == ELFCLASS32)
        return OBSTACLE_32_BIT;
    if (header->e_machine != MACHINE_ELF)
        return OBSTACLE_FOREIGN;
    long size = header->e_phnum * sizeof *image->segments;
    bool is_sound = (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
                    header->e_phentsize == sizeof *image->segments && size > 0 &&
                    size <= (long)sizeof image->segments &&
                    OWN_CALL(pread64, image->fd, image->segments, size, header->e_phoff) == size;
    return is_sound ? 0 : -ENOEXEC;
}

long executable_open_loader(const struct elf_image *program, struct elf_image *loader)
{
    loader->fd = -1;
    for (size_t i = 0; i < program->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &program->segments[i];
        char path[PATH_MAX];
        if (segment->p_type != PT_INTERP)
            continue;
        long size = segment->p_filesz, verdict;
        if (size < 2 || size > PATH_MAX ||
            OWN_CALL(pread64, program->fd, path, size, segment->p_offset) != size || path[size - 1])
            return -ENOEXEC;
        loader->fd = open_to_run(AT_FDCWD, path, 0, &verdict);
        return verdict ?: executable_read_image(loader) ? -ELIBBAD : 0;
    }
    return 0;
}

static bool gains_privileges(int fd)
{
    struct stat status = {0};
    struct statfs system = {0};
    OWN_CALL(fstat, fd, &status);
    uid_t user = OWN_CALL(geteuid, 0);
    bool is_marked = (status.st_mode & S_ISUID && status.st_uid != user) ||
                     (status.st_mode & S_ISGID && status.st_mode & S_IXGRP &&
                      status.st_gid != OWN_CALL(getegid, 0)) ||
                     (user && OWN_CALL(fgetxattr, fd, "security.capability", NULL, 0) > 0);
    return is_marked && OWN_CALL(prctl, PR_GET_NO_NEW_PRIVS) != 1 &&
           !(OWN_CALL(fstatfs, fd, &system) == 0 && system.f_flags & ST_NOSUID);
}

static long judge_program(struct elf_image *image)
{
    struct elf_image loader = {.fd = -1};
    long verdict = executable_read_image(image) ?: executable_open_loader(image, &loader);
    if (loader.fd >= 0)
        OWN_CALL(close, loader.fd);
    return verdict ?: gains_privileges(image->fd) ? OBSTACLE_PRIVILEGED : 0;
}

/* Everything after the interpreter is one argument. */
static long split_script_line(char *head, const char **interpreter, const char **argument)
{
    static const char blanks[] = " \t";
    char *end = strpbrk(head, "\n") ?: head + strnlen(head, EXECUTABLE_HEAD_SIZE - 1);
    while (strspn(end - 1, blanks))
        end--;
    *end = '\0';
    char *name = head + 2 + strspn(head + 2, blanks), *gap = strpbrk(name, blanks);
    *interpreter = name;
    *argument = gap ? gap + strspn(gap, blanks) : NULL;
    if (gap)
        *gap = '\0';
    return *name ? 0 : -ENOEXEC;
}

long executable_open(struct executable *executable, int folder, const char *path, int flags)
{
    for (executable->script_count = 0;; executable->script_count++) {
        long verdict;
        int fd = executable->image.fd = open_to_run(folder, path, flags, &verdict);
        if (verdict)
            return verdict;
        char head[EXECUTABLE_HEAD_SIZE + 1] = "";
        OWN_CALL(pread64, fd, head, EXECUTABLE_HEAD_SIZE);
        bool is_script = head[0] == '#' && head[1] == '!';
        if (!is_script && (verdict = judge_program(&executable->image)) == 0)
            return 0;
        OWN_CALL(close, fd);
        if (!is_script || executable->script_count == EXECUTABLE_MOST_SCRIPTS)
            return verdict ?: -ELOOP;
        __typeof__(*executable->scripts) *script = &executable->scripts[executable->script_count];
        memcpy(script->head, head, sizeof head);
        if ((verdict = split_script_line(script->head, &script->interpreter, &script->argument)))
            return verdict;
        folder = AT_FDCWD;
        path = script->interpreter;
        flags = 0;
    }
}
