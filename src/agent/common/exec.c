#include "agent/common/exec.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "agent/common/environment.h"
#include "agent/common/footprint.h"
#include "agent/common/loadable.h"
#include "agent/common/real.h"
#include "base/macros.h"
#include "channel/channel.h"

enum { LONGEST_RELAY = (128 << 10) - 1 }; /* the kernel's limit for an argument */

static const char *own_path;
static char own_item[PATH_MAX]; /* of LD_PRELOAD */

static void find_libc(void *unused)
{
    (void)unused;
    Dl_info info;
    if (!real.is_found)
        real_find();
    own_path = dladdr(&own_path, &info) ? info.dli_fname : "";
    const char *end = strstr(own_path, CHANNEL_GLIBC_ONLY_END);
    snprintf(own_item, sizeof own_item, "%s%s", end ? CHANNEL_GLIBC_ONLY_START : "",
             end ?: own_path);
}

static void prepare(void)
{
    if (!own_path)
        exec_aside(find_libc, NULL);
}

static void settle_in(void *arguments)
{
    loadable_count_library();
    environment_hide(own_item, arguments);
}

/* It runs after the agent's other constructor, which reads the environment. */
__attribute__((constructor)) static void begin(int count, char **arguments)
{
    (void)count;
    prepare();
    exec_aside(settle_in, arguments);
}

static void announce_aside(void *name)
{
    exec_announce(name);
}

static void announce(const char *name)
{
    if (name)
        exec_aside(announce_aside, (void *)name);
}

static void examine(void *given)
{
    environment_examine(given, own_item, own_path);
}

static void forget(const struct environment *given)
{
    if (given->room > ENVIRONMENT_MOST_ON_STACK)
        exec_aside(environment_release, NULL);
}

/* Replaces `envp` for the rest of the calling function, which is to start `name`. */
#define ADAPT(envp, name, is_searched)                                                             \
    prepare();                                                                                     \
    AUTO(forget) struct environment given = {envp, name, is_searched, exec_choose_course()};       \
    exec_aside(examine, &given);                                                                   \
    if (given.room) {                                                                              \
        given.copy = given.room <= ENVIRONMENT_MOST_ON_STACK ? alloca(given.room) : NULL;          \
        exec_aside(environment_rewrite, &given);                                                   \
    }                                                                                              \
    (envp) = given.variables

/* system and popen give their shell `environ`, which other threads may be reading. That lacks the
 * agent, so the shell is told to make way for another that has it. */
struct relay {
    const char *command;
    char *const *variables; /* the last three are the agent's */
    char *text;             /* NULL while it is only measured */
    size_t size;
    bool is_mapped;
};

static void put(struct relay *relay, const char *text, bool is_quoted)
{
    for (; *text; text++) {
        const char *piece = is_quoted && *text == '\'' ? "'\\''" : (char[]){*text, '\0'};
        if (relay->text)
            stpcpy(relay->text + relay->size, piece);
        relay->size += strlen(piece);
    }
}

static void write_relay(void *context)
{
    struct relay *relay = context;
    char *const *end = relay->variables;
    while (*end)
        end++;
    relay->size = 0;
    put(relay, "export '", false);
    for (char *const *variable = end - ENVIRONMENT_ADDED; variable != end; variable++) {
        put(relay, *variable, true);
        put(relay, variable[1] ? "' '" : "'; exec /bin/sh -c '", false);
    }
    put(relay, relay->command, true);
    put(relay, "' sh", false);
}

static void map_relay(void *context)
{
    struct relay *relay = context;
    relay->text = footprint_map(NULL, relay->size + 1);
    relay->is_mapped = relay->text != NULL;
}

static void unmap_relay(void *context)
{
    struct relay *relay = context;
    footprint_unmap(relay->text, relay->size + 1);
}

static void forget_relay(struct relay *relay)
{
    if (relay->is_mapped)
        exec_aside(unmap_relay, relay);
}

/* Replaces `command` for the rest of the calling function. */
#define ADD_RELAY(command)                                                                         \
    AUTO(forget_relay) struct relay relay = {command, environ};                                    \
    do {                                                                                           \
        ADAPT(relay.variables, NULL, false);                                                       \
        if (!(command) || relay.variables == environ || !given.is_welcome)                         \
            break;                                                                                 \
        exec_aside(write_relay, &relay);                                                           \
        if (relay.size < ENVIRONMENT_MOST_ON_STACK)                                                \
            relay.text = alloca(relay.size + 1);                                                   \
        else if (relay.size <= LONGEST_RELAY)                                                      \
            exec_aside(map_relay, &relay);                                                         \
        exec_aside(write_relay, &relay);                                                           \
        (command) = relay.text ?: (command);                                                       \
    } while (0)

/* A path for a name that is relative to a descriptor, or is that descriptor if it is empty. */
static const char *path_from(int fd, const char *name, char path[EXEC_PATH_SIZE])
{
    if (fd == AT_FDCWD || *name == '/')
        return name;
    snprintf(path, EXEC_PATH_SIZE, "/proc/self/fd/%d%s%s", fd, *name ? "/" : "", name);
    return path;
}

/* These came with glibc 2.39, and are sought when they are called: a failure costs memory. */
#define DEFINE_PIDFD_SPAWN(name, is_searched)                                                      \
    EXPORTED __typeof__(posix_spawn) wrap_##name __asm__(#name);                                   \
    int wrap_##name(int *pidfd, const char *program, const posix_spawn_file_actions_t *actions,    \
                    const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])   \
    {                                                                                              \
        static __typeof__(posix_spawn) *next;                                                      \
        if (!next && !(next = dlsym(RTLD_NEXT, #name)))                                            \
            return ENOSYS;                                                                         \
        ADAPT(envp, program, is_searched);                                                         \
        announce(program);                                                                         \
        return next(pidfd, program, actions, attributes, argv, envp);                              \
    }

DEFINE_PIDFD_SPAWN(pidfd_spawn, false)
DEFINE_PIDFD_SPAWN(pidfd_spawnp, true)

EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    ADAPT(envp, path, false);
    announce(path);
    return real.execve(path, argv, envp);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    ADAPT(envp, file, true);
    announce(file);
    return real.execvpe(file, argv, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    char path[EXEC_PATH_SIZE];
    ADAPT(envp, path_from(fd, "", path), false);
    return real.fexecve(fd, argv, envp);
}

EXPORTED int execveat(int folder, const char *name, char *const argv[], char *const envp[],
                      int flags)
{
    char path[EXEC_PATH_SIZE];
    ADAPT(envp, path_from(folder, name, path), false);
    return real.execveat(folder, name, argv, envp, flags);
}

EXPORTED int system(const char *command)
{
    ADD_RELAY(command);
    return real.system(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    ADD_RELAY(command);
    return real.popen(command, mode);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const argv[],
                         char *const envp[])
{
    ADAPT(envp, path, false);
    announce(path);
    return real.posix_spawn(pid, path, actions, attributes, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const argv[],
                          char *const envp[])
{
    ADAPT(envp, file, true);
    announce(file);
    return real.posix_spawnp(pid, file, actions, attributes, argv, envp);
}

EXPORTED int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

EXPORTED int execvp(const char *file, char *const argv[])
{
    return execvpe(file, argv, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counted;
    size_t count = 1;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **argv = alloca(count * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_LIST_FORM(name, exec, has_environment)                                              \
    EXPORTED int name(const char *path, const char *arg, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, arg);                                                                       \
        int result = exec_list(exec, path, arg, rest, has_environment);                            \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_LIST_FORM(execl, execve, false)
DEFINE_LIST_FORM(execle, execve, true)
DEFINE_LIST_FORM(execlp, execvpe, false)
