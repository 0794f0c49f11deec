/* How the sampling agent comes into a process: by exec or by fork. */
#include "agent/sampler/process.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "agent/connection.h"
#include "agent/exec.h"
#include "agent/sampler/code.h"
#include "agent/sampler/confinement.h"
#include "agent/sampler/post.h"
#include "agent/sampler/space.h"
#include "agent/sampler/threads.h"
#include "agent/sampler/timer.h"

/* The kernel leaves this much room for the first stack, so the program may raise its limit. */
enum { LEAST_STACK_GAP = 128 << 20, LARGEST_MAIN_STACK = 1 << 30 };

struct process process;
_Thread_local struct thread this_thread;

static size_t shared_size;
static _Thread_local pid_t stand_in;

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern void *__libc_stack_end;

/* There its IDs would mean other processes to the recorder. */
static void leave_in_namespace(void)
{
    post_notice(&(struct mail){MAIL_NOTE}, "processes in another PID namespace were not sampled");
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
    this_thread.has_timer = false;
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
    munmap(mailbox, *size);
    return NULL;
}

/* Whether the agent would take too much of the process's address space. If so, the recorder is told
 * through the mailbox's head, since the rest may not fit. */
static bool is_cramped(void)
{
    if (!space_is_limited())
        return false;
    size_t size;
    struct mailbox *head = open_mailbox(offsetof(struct mailbox, blocks), &size);
    if (!head)
        return true;
    bool lacks_space = space_is_short(head);
    if (lacks_space && head->cramped_count++ == 0)
        SYSTEM_CALL(prctl, (long)PR_GET_NAME, head->cramped_name);
    munmap(head, size);
    return lacks_space;
}

static void enter_program(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    threads_bound_stack((uintptr_t)__libc_stack_end,
                        MIN(MAX(limit.rlim_cur, LEAST_STACK_GAP), LARGEST_MAIN_STACK));
    pthread_atfork(before_fork, NULL, after_fork_in_child);
    timer_prepare();
    threads_prepare();
    threads_enter(MAIL_EXEC, 0);
}

static void start(void)
{
    KEEP_ERRNO;
    real_find();
    process.is_confined = confinement_is_inherited();
    if (!process.is_confined && !is_cramped()) {
        process.pid = getpid();
        process.mailbox = open_mailbox(SIZE_MAX, &shared_size);
    }
    if (process_is_recorded() && !is_known_by_own_id())
        leave_in_namespace();
    if (process_is_recorded())
        enter_program();
    if (process_extend)
        process_extend(process_is_recorded() ? shared_size : 0);
}

void process_leave(void)
{
    struct mailbox *mailbox = process.mailbox;
    process.mailbox = NULL;
    if (process_retract)
        process_retract();
    munmap(mailbox, shared_size);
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
    return process_join() ? EXEC_FOLLOW : process.is_confined ? EXEC_LEAVE : EXEC_LET_BE;
}

void exec_announce(const char *name)
{
    char path[EXEC_PATH_SIZE];
    if (process_is_recorded() && exec_locate(name, path))
        post_notice(&(struct mail){MAIL_PROGRAM}, path);
}
