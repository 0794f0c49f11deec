/* What the preloaded tracing agent does around dlclose, when a program is started, and when it
 * must step aside. */
#include <string.h>
#include <sys/single_threaded.h>

#include "agent/common/connection.h"
#include "agent/common/exec.h"
#include "agent/common/foreign_calls.h"
#include "agent/common/gate.h"
#include "agent/common/loadable.h"
#include "agent/common/real.h"
#include "agent/common/retreat.h"
#include "agent/tracer/agent.h"
#include "agent/tracer/contexts.h"

_Static_assert((int)EXEC_PATH_SIZE <= (int)CHANNEL_PATH_SIZE, "a path must fit in the channel");

const char exec_variable_name[] = CHANNEL_VARIABLE;

static void find_libc(void *unused)
{
    (void)unused;
    real_find();
}

static void prepare(void)
{
    if (!real.is_found)
        exec_aside(find_libc, NULL);
}

static void intercept(void *unused)
{
    (void)unused;
    foreign_calls_intercept();
}

__attribute__((constructor)) static void begin(void)
{
    prepare();
    if (agent.channel && !gate_is_closed)
        agent_run_aside(intercept, NULL);
}

EXPORTED int dlclose(void *handle)
{
    prepare();
    agent_notice_objects(); /* the last chance, for one that has no start-up code */
    int result = REAL(dlclose)(handle);
    agent_notice_objects();
    return result;
}

void exec_aside(void (*function)(void *), void *argument)
{
    (gate_is_closed ? agent_run_muted : agent_run_aside)(function, argument);
}

enum exec_course exec_choose_course(void)
{
    contexts_settle_time();
    if (!agent.channel || agent.channel->is_closed)
        return gate_is_closed ? EXEC_LEAVE : EXEC_LET_BE;
    if (confinement != CONFINEMENT_NONE)
        agent.channel->retreats |= CHANNEL_STARTED_CONFINED;
    return confinement == CONFINEMENT_FILTER ? EXEC_LEAVE : EXEC_FOLLOW;
}

void exec_announce(const char *name)
{
    struct channel *channel = agent.channel;
    char path[EXEC_PATH_SIZE];
    if (!channel || gate_is_closed || !loadable_locate(name, path))
        return;
    for (uint32_t i = 1; i <= channel->program_count; i++)
        if (i == CHANNEL_PROGRAMS - 1 || strncmp(channel->programs[i], path, sizeof path) == 0)
            return;
    uint32_t number = ++channel->program_count;
    if (number < CHANNEL_PROGRAMS)
        memcpy(channel->programs[number], path, strlen(path) + 1);
}

/* A forked child has no ID until its first hook. */
bool retreat_is_possible(void)
{
    return !agent_process.pid || agent_process.pid == hook_system_call(SYS_getpid, 0, 0, 0, 0);
}

static void close_gate(void *is_empty)
{
    *(bool *)is_empty = gate_close();
}

/* The hooks seldom need a system call, so they go on until they do. */
void retreat_before_confinement(enum retreat_cause cause)
{
    if (!gate_is_closed) {
        agent_is_counting();
        agent_run_muted(close_gate, &(bool){0});
    }
    if (cause != RETREAT_NO_CLOCK || agent.mode == CHANNEL_COUNTS)
        return;
    contexts_stop_clock();
    agent.channel->retreats |= CHANNEL_STOPPED_CLOCK;
}

static void review_limits(void *coming_space)
{
    uint64_t least = channel_least_space(agent.node_capacity);
    if ((connection_space_limit() >= least && *(uint64_t *)coming_space >= least) ||
        !retreat_is_possible())
        return;
    /* First, since a thread that finds the gate closed blames a filter. */
    agent_leave_process(CHANNEL_LEFT_FOR_SPACE);
    bool is_empty = gate_close();
    agent_process.pid = 0; /* a thread that was joining may have set it */
    if (is_empty)
        agent_give_back(__libc_single_threaded);
}

void retreat_review_limits(uint64_t coming_space)
{
    if (!agent.channel || agent.has_left || confinement == CONFINEMENT_FILTER)
        return;
    contexts_settle_time();
    agent_run_muted(review_limits, &coming_space);
}

long retreat_pass_call(long number, const long *words)
{
    return real_syscall(number, words);
}
