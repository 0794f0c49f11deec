/* The functions of libc that the preloaded agent stands in front of: dlclose, and those that start
 * a program, which may be given an environment without the agent. They may run after a vfork, so
 * they allocate only on the stack. */
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/calls.h"
#include "agent/connection.h"

#define PRELOAD "LD_PRELOAD="

#define WRAPPED(X)    X(dlclose) X(execve) X(execvpe) X(fexecve) X(posix_spawn) X(posix_spawnp)
#define DECLARE(name) static __typeof__(name) *real_##name;
#define RESOLVE(name) real_##name = dlsym(RTLD_NEXT, #name);
WRAPPED(DECLARE)

static const char *own_path;

static void find_libc(void *unused)
{
    (void)unused;
    Dl_info info;
    WRAPPED(RESOLVE)
    own_path = dladdr(&own_path, &info) ? info.dli_fname : "";
}

__attribute__((constructor)) static void prepare(void)
{
    if (!own_path)
        agent_run_aside(find_libc, NULL);
}

EXPORTED int dlclose(void *handle)
{
    prepare();
    agent_notice_objects(); /* the last chance, for one that has no start-up code */
    int result = real_dlclose(handle);
    agent_notice_objects();
    return result;
}

struct environment {
    char *const *variables;
    size_t room; /* the bytes that a copy with the agent takes; 0 if none is needed */
    size_t count;
    const char *preloaded, *sanitizer_options;
    char **copy;
};

static const char *value_of(const char *variable, const char *prefix)
{
    return strncmp(variable, prefix, strlen(prefix)) == 0 ? variable + strlen(prefix) : NULL;
}

static void examine(void *context)
{
    struct environment *given = context;
    bool has_channel = false;
    for (; given->variables && given->variables[given->count]; given->count++) {
        const char *variable = given->variables[given->count];
        has_channel |= value_of(variable, CHANNEL_VARIABLE "=") != NULL;
        given->preloaded = value_of(variable, PRELOAD) ?: given->preloaded;
        given->sanitizer_options = value_of(variable, "ASAN_OPTIONS=") ?: given->sanitizer_options;
    }
    const char *preloaded = given->preloaded ?: "", *options = given->sanitizer_options ?: "";
    if (has_channel && strstr(preloaded, own_path) && strstr(options, CHANNEL_ASAN_OPTION))
        return;
    given->room = (given->count + 4) * sizeof(char *) + sizeof PRELOAD ":" + strlen(own_path) +
                  strlen(preloaded) + sizeof "ASAN_OPTIONS=:" CHANNEL_ASAN_OPTION + strlen(options);
}

static char *join(char *text, const char *prefix, const char *ours, const char *theirs)
{
    text = stpcpy(text, prefix);
    if (theirs && *theirs)
        text = stpcpy(stpcpy(text, theirs), ":");
    return stpcpy(text, ours) + 1;
}

/* Of two channels, the first is the one that is found: that of a tracer inside this one. */
static void copy_with_agent(void *context)
{
    struct environment *given = context;
    char **next = given->copy, *text = (char *)(given->copy + given->count + 4);
    for (size_t i = 0; i < given->count; i++)
        if (!value_of(given->variables[i], PRELOAD) &&
            !value_of(given->variables[i], "ASAN_OPTIONS="))
            *next++ = given->variables[i];
    *next++ = (char *)connection_variable();
    text = join(*next++ = text, PRELOAD, own_path, given->preloaded);
    join(*next++ = text, "ASAN_OPTIONS=", CHANNEL_ASAN_OPTION, given->sanitizer_options);
    *next = NULL;
    given->variables = given->copy;
}

/* The recorder looks later whether the agent could enter the program. */
static void list_program(void *name)
{
    struct channel *channel = agent.channel;
    char folder[CHANNEL_PATH_SIZE] = "", path[CHANNEL_PATH_SIZE];
    const char *slash = strchr(name, '/');
    if (slash && (access(name, X_OK) != 0 || (slash != name && !getcwd(folder, sizeof folder))))
        return;
    if (snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", (char *)name) >=
        CHANNEL_PATH_SIZE)
        return;
    for (uint32_t i = 1; i <= channel->program_count; i++)
        if (i == CHANNEL_PROGRAMS - 1 || strncmp(channel->programs[i], path, sizeof path) == 0)
            return;
    uint32_t number = ++channel->program_count;
    if (number < CHANNEL_PROGRAMS)
        memcpy(channel->programs[number], path, strlen(path) + 1);
}

static void announce(const char *name)
{
    if (agent.channel && name)
        agent_run_aside(list_program, (void *)name);
}

/* Replaces `envp` for the rest of the calling function. */
#define ADD_AGENT(envp)                                                                            \
    do {                                                                                           \
        struct environment given = {envp};                                                         \
        prepare();                                                                                 \
        calls_settle_time();                                                                       \
        if (agent.channel && !agent.channel->is_closed)                                            \
            agent_run_aside(examine, &given);                                                      \
        if (given.room) {                                                                          \
            given.copy = alloca(given.room);                                                       \
            agent_run_aside(copy_with_agent, &given);                                              \
        }                                                                                          \
        (envp) = given.variables;                                                                  \
    } while (0)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
EXPORTED int execve(const char *path, char *const argv[], char *const envp[])
{
    ADD_AGENT(envp);
    announce(path);
    return real_execve(path, argv, envp);
}

EXPORTED int execvpe(const char *file, char *const argv[], char *const envp[])
{
    ADD_AGENT(envp);
    announce(file);
    return real_execvpe(file, argv, envp);
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
    ADD_AGENT(envp);
    return real_fexecve(fd, argv, envp);
}

EXPORTED int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                         const posix_spawnattr_t *attributes, char *const argv[],
                         char *const envp[])
{
    ADD_AGENT(envp);
    announce(path);
    return real_posix_spawn(pid, path, actions, attributes, argv, envp);
}

EXPORTED int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const argv[],
                          char *const envp[])
{
    ADD_AGENT(envp);
    announce(file);
    return real_posix_spawnp(pid, file, actions, attributes, argv, envp);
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
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
