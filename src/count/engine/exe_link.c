#include "count/engine/exe_link.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "count/engine/connection.h"

/* Every counted process maps a page of its program here, so that the kernel knows the file's
 * present name, and tells it to whoever may read the link. */
#define MARK (MACHINE_HIGHEST_ADDRESS + MACHINE_PAGE)

char exe_link_engine_path[PATH_MAX];

static const char link_name[] = "exe";
static struct stat engine_status;

/* For a kernel without /proc/PID/map_files. */
static char first_name[PATH_MAX];

void exe_link_init(void)
{
    OWN_CALL(readlinkat, AT_FDCWD, "/proc/self/exe", exe_link_engine_path, PATH_MAX - 1);
    OWN_CALL(newfstatat, AT_FDCWD, "/proc/self/exe", &engine_status);
}

bool exe_link_is_engine(const struct stat *status)
{
    return status->st_dev == engine_status.st_dev && status->st_ino == engine_status.st_ino;
}

bool exe_link_leads_to_engine(int folder, const char *path)
{
    struct stat status;
    return OWN_CALL(newfstatat, folder, path, &status) == 0 && exe_link_is_engine(&status);
}

void exe_link_set_program(int program_fd)
{
    char link[32] = "/proc/self/fd/";
    own_append_number(link, sizeof link, program_fd, 10);
    OWN_CALL(readlinkat, AT_FDCWD, link, first_name, PATH_MAX - 1);
    OWN_CALL(mmap, MARK, MACHINE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_FIXED_NOREPLACE, program_fd);
}

static bool is_own(const char *path)
{
    char by_pid[32] = "/proc/";
    own_append_number(by_pid, sizeof by_pid, OWN_CALL(getpid, 0), 10);
    own_append(by_pid, sizeof by_pid, "/exe");
    return own_equal(path, "/proc/self/exe") || own_equal(path, "/proc/thread-self/exe") ||
           own_equal(path, by_pid);
}

/* Writes the path of the mark's link, which is near the given one. */
static void find_mark(const char *path, char mark[PATH_MAX])
{
    *mark = '\0';
    own_append(mark, strnlen(path, PATH_MAX) - (sizeof link_name - 1) + 1, path);
    own_append(mark, PATH_MAX, "map_files/");
    own_append_number(mark, PATH_MAX, MARK, 16);
    own_append(mark, PATH_MAX, "-");
    own_append_number(mark, PATH_MAX, MARK + MACHINE_PAGE, 16);
}

bool exe_link_read(int folder, const char *path, char text[PATH_MAX])
{
    if (!own_ends_with(path, link_name) || !exe_link_leads_to_engine(folder, path))
        return false;
    char mark[PATH_MAX];
    find_mark(path, mark);
    memset(text, 0, PATH_MAX);
    if (OWN_CALL(readlinkat, folder, mark, text, PATH_MAX - 1) > 0)
        return true;
    own_append(text, PATH_MAX, first_name);
    return is_own(path);
}

bool exe_link_follow(int folder, const char *path, char target[PATH_MAX])
{
    if (!exe_link_read(folder, path, target))
        return false;
    if (!own_ends_with(target, " (deleted)"))
        return true;
    find_mark(path, target);
    if (OWN_CALL(faccessat, folder, target, F_OK) != 0) /* it takes a capability */
        connection_refuse(OBSTACLE_SYSTEM_CALL, "/proc/PID/exe of a program that is deleted");
    return true;
}
