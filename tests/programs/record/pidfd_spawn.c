/* With -DLIBRARY, stands in for the two functions of glibc 2.39: as there, no wrapper sees the
 * exec. Otherwise, pidfd_spawn PROGRAM [ARGUMENT...] starts that with no environment. */
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int spawner(int *, const char *, const posix_spawn_file_actions_t *,
                    const posix_spawnattr_t *, char *const[], char *const[]);
spawner pidfd_spawn, pidfd_spawnp;

#ifdef LIBRARY
#include <dlfcn.h>
#include <gnu/lib-names.h>

#define DEFINE(name, model)                                                                        \
    int name(int *pidfd, const char *program, const posix_spawn_file_actions_t *actions,           \
             const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])          \
    {                                                                                              \
        pid_t pid = 0;                                                                             \
        spawner *spawn = dlsym(dlopen(LIBC_SO, RTLD_LAZY), model);                                 \
        int result = spawn(&pid, program, actions, attributes, argv, envp);                        \
        *pidfd = pidfd_open(pid, 0);                                                               \
        return result;                                                                             \
    }

DEFINE(pidfd_spawn, "posix_spawn")
DEFINE(pidfd_spawnp, "posix_spawnp")
#else
int main(int argc, char **argv)
{
    int pidfd;
    siginfo_t end;
    spawner *spawn = argc > 1 && strchr(argv[1], '/') ? pidfd_spawn : pidfd_spawnp;
    return spawn(&pidfd, argv[1], NULL, NULL, argv + 1, (char *[]){NULL}) != 0 ||
           waitid(P_PIDFD, pidfd, &end, WEXITED) != 0 || end.si_status != 0;
}
#endif
