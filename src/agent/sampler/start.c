#include "agent/sampler/start.h"

#include <stdlib.h>

#include "agent/common/connection.h"
#include "agent/common/exec.h"
#include "agent/common/footprint.h"
#include "agent/common/loadable.h"
#include "agent/sampler/code.h"
#include "agent/sampler/interpreters.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/retreat.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/threads.h"
#include "agent/sampler/timer.h"
#include "base/number.h"

const char exec_variable_name[] = MAILBOX_VARIABLE;

static _Thread_local pid_t stand_in;

/* There its IDs would mean other processes to the recorder. */
static void leave_in_namespace(void)
{
    retreat_from_process("processes in another PID namespace were not sampled");
    process.mailbox = NULL;
}

/* The mailbox was found through /proc, so that is the recorder's. */
static bool is_known_by_own_id(void)
{
    char text[sizeof "2147483647"] = "";
    return readlink("/proc/self", text, sizeof text - 1) < 0 ||
           number_parse(text, NULL, 10) == process.pid;
}

static void before_fork(void)
{
    KEEP_ERRNO;
    if (!process_is_recorded())
        return;
    stand_in = -(pid_t)(process.mailbox->stand_in_count++ % INT32_MAX) - 1;
    post_notice(
        &(struct mail){MAIL_FORK, stand_in, stand_in, .parent_tid = this_thread.tid ?: process.pid},
        NULL);
}

static void after_fork_in_child(void)
{
    KEEP_ERRNO;
    gate_forget_others();
    side_stack_forget_others();
    timer_forget_all();
    interpreters_forget_other_threads();
    this_thread.tid = 0;
    if (!process_is_recorded())
        return;
    process.pid = getpid();
    if (getppid() == 0 && process.pid == 1) {
        leave_in_namespace();
        return;
    }
    threads_enter(MAIL_FORK, stand_in);
    post_notice(&(struct mail){MAIL_EXIT, stand_in, stand_in}, NULL);
}

static struct mailbox *open_mailbox(size_t most, size_t *size)
{
    struct mailbox *mailbox = connection_open(MAILBOX_VARIABLE, most, size);
    if (!mailbox || (*size >= MIN(sizeof *mailbox, most) && mailbox->version == MAILBOX_VERSION))
        return mailbox;
    footprint_unmap(mailbox, *size);
    return NULL;
}

/* Whether the agent would take too much of the process's address space. If so, the recorder is told
 * through the mailbox's head, since the rest may not fit. */
static bool is_cramped(void)
{
    uint64_t limit = connection_space_limit();
    if (limit == UINT64_MAX)
        return false;
    size_t size;
    struct mailbox *head = open_mailbox(offsetof(struct mailbox, blocks), &size);
    if (!head)
        return true;
    bool lacks_space = limit < head->least_space;
    if (lacks_space && head->cramped_count++ == 0)
        SYSTEM_CALL(prctl, (long)PR_GET_NAME, head->cramped_name);
    footprint_unmap(head, size);
    return lacks_space;
}

static void enter_program(void)
{
    retreat_fit_mailbox(connection_space_limit());
    pthread_atfork(before_fork, NULL, after_fork_in_child);
    timer_prepare();
    threads_prepare();
    threads_enter(MAIL_EXEC, 0);
}

static void start(void)
{
    KEEP_ERRNO;
    real_find();
    if (connection_is_confined(MAILBOX_VARIABLE)) {
        confinement = CONFINEMENT_FILTER;
        gate_close();
    } else if (!is_cramped()) {
        process.pid = getpid();
        process.mailbox = open_mailbox(SIZE_MAX, &process.shared_size);
    }
    if (process_is_recorded() && !is_known_by_own_id())
        leave_in_namespace();
    if (process_is_recorded())
        enter_program();
    if (extension_start)
        extension_start();
}

/* Until libc has its environment, the loader is still at work. */
bool start_agent(void)
{
    static _Atomic bool has_started;
    if (!has_started && environ && !atomic_exchange(&has_started, true))
        start();
    return process_is_recorded();
}

/* The start-up code of every program and library calls this, if it exists, before the constructors.
 * So the agent learns of a dlopen without standing between it and its caller, whose search path it
 * uses. A program built with -pg has its own. */
EXPORTED __attribute__((weak)) void __gmon_start__(void);
void __gmon_start__(void)
{
    if (start_agent())
        code_update();
}

__attribute__((constructor(101))) static void begin(void)
{
    start_agent();
}

void exec_aside(void (*function)(void *), void *argument)
{
    KEEP_ERRNO;
    function(argument);
}

enum exec_course exec_choose_course(void)
{
    start_agent();
    if (confinement == CONFINEMENT_FILTER)
        return EXEC_LEAVE;
    /* A program that the agent stays out of for want of space is named by the agent in it. */
    return process.mailbox && !process.mailbox->is_closed ? EXEC_FOLLOW : EXEC_LET_BE;
}

void exec_announce(const char *name)
{
    char path[EXEC_PATH_SIZE];
    if (process_is_recorded() && loadable_locate(name, path))
        post_notice(&(struct mail){MAIL_PROGRAM}, path);
}
