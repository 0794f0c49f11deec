/* How the sampling agent comes into a process: by exec or by fork. */
#include "agent/sampler/process.h"

#include <stdlib.h>

#include "agent/common/confinement.h"
#include "agent/common/connection.h"
#include "agent/common/exec.h"
#include "agent/common/footprint.h"
#include "agent/sampler/code.h"
#include "agent/sampler/post.h"
#include "agent/sampler/side_stack.h"
#include "agent/sampler/threads.h"
#include "agent/sampler/timer.h"

const char exec_variable_name[] = MAILBOX_VARIABLE;

struct process process = {.block_count = MAILBOX_BLOCKS};
_Thread_local struct thread this_thread;

static _Thread_local pid_t stand_in;

/* An agent that does more than sample may lose no message, and so keeps all. */
void process_fit_mailbox(uint64_t limit)
{
    enum { LIMIT_PER_BYTE = 256 };
    uint64_t count = limit / LIMIT_PER_BYTE / MAILBOX_BLOCK_SIZE, before = process.block_count;
    if (process_extend || count >= before)
        return;
    process.block_count = count;
    if (gate_await())
        footprint_trim(process.mailbox->blocks + count, process.mailbox->blocks + before);
}

void process_leave(const char *note)
{
    struct mailbox *mailbox = process.mailbox;
    if (process_is_recorded())
        post_notice(&(struct mail){MAIL_NOTE}, note);
    bool is_empty = gate_close();
    if (!mailbox)
        return;
    timer_stop_all();
    if (!is_empty)
        return;
    side_stack_give_back();
    footprint_trim(mailbox->blocks, mailbox->blocks + process.block_count);
    if (process_retract)
        process_retract();
}

/* There its IDs would mean other processes to the recorder. */
static void leave_in_namespace(void)
{
    process_leave("processes in another PID namespace were not sampled");
    process.mailbox = NULL;
}

/* The mailbox was found through /proc, so that is the recorder's. */
static bool is_known_by_own_id(void)
{
    char text[sizeof "2147483647"] = "";
    return readlink("/proc/self", text, sizeof text - 1) < 0 ||
           strtol(text, NULL, 10) == process.pid;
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
    process_fit_mailbox(connection_space_limit());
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
    if (process_extend)
        process_extend();
}

/* Until libc has its environment, the loader is still at work. */
bool process_join(void)
{
    static _Atomic bool has_started;
    if (!has_started && environ && !atomic_exchange(&has_started, true))
        start();
    return process_is_recorded();
}

/* The start-up code of every program and library calls this, if it exists, before the constructors.
 * So the agent learns of a dlopen without standing between it and its caller, whose search path it
 * uses. A program built with -pg has its own. */
// NOLINTBEGIN(bugprone-reserved-identifier)
EXPORTED __attribute__((weak)) void __gmon_start__(void);
void __gmon_start__(void)
{
    if (process_join())
        code_update();
}
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor(101))) static void begin(void)
{
    process_join();
}

void exec_aside(void (*function)(void *), void *argument)
{
    KEEP_ERRNO;
    function(argument);
}

enum exec_course exec_choose_course(void)
{
    process_join();
    if (confinement == CONFINEMENT_FILTER)
        return EXEC_LEAVE;
    /* A program that the agent stays out of for want of space is named by the agent in it. */
    return process.mailbox && !process.mailbox->is_closed ? EXEC_FOLLOW : EXEC_LET_BE;
}

void exec_announce(const char *name)
{
    char path[EXEC_PATH_SIZE];
    if (process_is_recorded() && exec_locate(name, path))
        post_notice(&(struct mail){MAIL_PROGRAM}, path);
}
