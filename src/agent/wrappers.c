/* What the preloaded tracing agent does around dlclose, and when a program is started. */
#include <dlfcn.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/calls.h"
#include "agent/exec.h"

_Static_assert((int)EXEC_PATH_SIZE <= (int)CHANNEL_PATH_SIZE, "a path must fit in the channel");

static __typeof__(dlclose) *real_dlclose;

static void find_libc(void *unused)
{
    (void)unused;
    real_dlclose = dlsym(RTLD_NEXT, "dlclose");
}

__attribute__((constructor)) static void prepare(void)
{
    if (!real_dlclose)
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

void exec_aside(void (*function)(void *), void *argument)
{
    agent_run_aside(function, argument);
}

enum exec_course exec_choose_course(void)
{
    calls_settle_time();
    return agent.channel && !agent.channel->is_closed ? EXEC_FOLLOW : EXEC_LET_BE;
}

void exec_announce(const char *name)
{
    struct channel *channel = agent.channel;
    char path[EXEC_PATH_SIZE];
    if (!channel || !exec_locate(name, path))
        return;
    for (uint32_t i = 1; i <= channel->program_count; i++)
        if (i == CHANNEL_PROGRAMS - 1 || strncmp(channel->programs[i], path, sizeof path) == 0)
            return;
    uint32_t number = ++channel->program_count;
    if (number < CHANNEL_PROGRAMS)
        memcpy(channel->programs[number], path, strlen(path) + 1);
}
