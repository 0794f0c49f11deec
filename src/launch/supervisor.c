#include "launch/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/pidfd.h"
#include "base/text.h"
#include "linux/rlimits.h"

enum { STACK_SIZE = 256 << 10 };

static void *await_end(void *context)
{
    struct end_watch *watch = context;
    VECTOR_EACH(exit_fd, &watch->exit_fds) {
        struct pollfd watched[] = {{*exit_fd, POLLIN}, {watch->quit_fd, POLLIN}};
        TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
        if (!watched[0].revents)
            return NULL;
    }
    watch->end_ns = clock_now_ns();
    if (watch->ended_fd >= 0)
        eventfd_write(watch->ended_fd, 1);
    return NULL;
}

/* The watch starts zeroed, and must not move. */
static struct error *end_watch_add(struct end_watch *watch, pid_t pid)
{
    int exit_fd = pidfd_of(pid);
    if (exit_fd < 0)
        return error_from_errno("pidfd_open failed");
    vector_push(&watch->exit_fds, exit_fd);
    return NULL;
}

static struct error *end_watch_start(struct end_watch *watch, int ended_fd)
{
    watch->ended_fd = ended_fd;
    watch->quit_fd = eventfd(0, EFD_CLOEXEC);
    if (watch->quit_fd < 0)
        return error_from_errno("eventfd failed");
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, STACK_SIZE);
    int code = pthread_create(&watch->thread, &attr, await_end, watch);
    pthread_attr_destroy(&attr);
    watch->has_thread = !code;
    if (!code)
        return NULL;
    close(watch->quit_fd);
    errno = code;
    return error_from_errno("cannot start a thread");
}

static void end_watch_deinit(struct end_watch *watch)
{
    if (watch->has_thread) {
        eventfd_write(watch->quit_fd, 1);
        pthread_join(watch->thread, NULL);
        close(watch->quit_fd);
    }
    VECTOR_EACH(exit_fd, &watch->exit_fds)
        close(*exit_fd);
    vector_deinit(&watch->exit_fds);
}

uint64_t end_watch_time_ns(const struct end_watch *watch)
{
    return watch->end_ns ?: clock_now_ns();
}

static const struct supervisor *releaser; /* of the program, for the hook */

struct supervisor supervisor_idle(const struct run_observer *observer)
{
    return (struct supervisor){observer, {.exit_fd = -1, .channel = -1}, {.fd = -1}, -1};
}

static struct run_ending ending_of(const struct supervisor *supervisor)
{
    const struct launch *launch = &supervisor->launch;
    int request = supervisor->interrupts.last_signal;
    bool was_asked = supervisor->was_asked_in_time || supervisor->skips_downloads;
    return (struct run_ending){launch->has_outcome ? launch->outcome.signal : request, was_asked,
                               request == SIGINT && !was_asked};
}

void supervisor_deinit(struct supervisor *supervisor)
{
    if (supervisor->has_started)
        supervisor->observer->ended(ending_of(supervisor));
    memory_failure_hook = NULL;
    end_watch_deinit(&supervisor->end);
    interrupts_deinit(&supervisor->interrupts);
    launch_deinit(&supervisor->launch);
}

static struct error *take_charge(struct supervisor *supervisor)
{
    rlimits_raise_descriptors();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    return interrupts_init(&supervisor->interrupts);
}

struct error *supervisor_start(struct supervisor *supervisor, char *const *argv)
{
    TRY(launch_init(&supervisor->launch, argv));
    /* The program has been forked, so none of this reaches it. */
    TRY(take_charge(supervisor));
    TRY(end_watch_add(&supervisor->end, supervisor->launch.pid));
    return end_watch_start(&supervisor->end, -1);
}

struct error *supervisor_attach(struct supervisor *supervisor, const struct scope *scope)
{
    supervisor->is_attached = true;
    /* A script's background job starts with it ignored, and is ended with it all the same. */
    signal(SIGINT, SIG_DFL);
    TRY(take_charge(supervisor));
    if (!scope->pids.count)
        return NULL;
    supervisor->launch.pid = scope->pids.items[0];
    proc_read_task(supervisor->launch.pid, 0, &supervisor->at_attachment);
    supervisor->launch.exit_fd = eventfd(0, EFD_CLOEXEC);
    if (supervisor->launch.exit_fd < 0)
        return error_from_errno("eventfd failed");
    VECTOR_EACH(pid, &scope->pids)
        TRY(end_watch_add(&supervisor->end, *pid));
    return end_watch_start(&supervisor->end, supervisor->launch.exit_fd);
}

struct error *supervisor_inherit(struct supervisor *supervisor, pid_t pid)
{
    TRY(launch_inherit(&supervisor->launch, pid));
    supervisor->has_started = true;
    supervisor->observer->started();
    return take_charge(supervisor);
}

static void run_out_of_memory(void)
{
    releaser->observer->out_of_memory(&releaser->launch);
}

struct error *supervisor_release(struct supervisor *supervisor, int *status)
{
    releaser = supervisor;
    memory_failure_hook = run_out_of_memory;
    struct error *error = launch_release(&supervisor->launch);
    supervisor->has_started = !error;
    if (error)
        *status = launch_wait(&supervisor->launch).status;
    else
        supervisor->observer->started();
    return error;
}

bool supervisor_wait(struct supervisor *supervisor, uint64_t until_ns, int fd)
{
    struct interrupts *interrupts = &supervisor->interrupts;
    struct pollfd watched[] = {{supervisor->launch.exit_fd, POLLIN},
                               {interrupts->fd, POLLIN},
                               {fd, POLLIN},
                               {supervisor->request_fd, POLLIN}};
    uint64_t now_ns = clock_now_ns();
    struct timespec wait =
        clock_timespec(MAX(MIN(until_ns, interrupts->pass_on_ns), now_ns) - now_ns);
    ppoll(watched, COUNT_OF(watched), &wait, NULL);
    if (watched[1].revents)
        interrupts_take(interrupts);
    supervisor->has_program_ended = watched[0].revents;
    supervisor->was_asked_in_time = interrupts->last_signal;
    supervisor->has_request = watched[3].revents;
    if (supervisor->is_attached)
        return !supervisor->has_program_ended && sigisemptyset(&interrupts->taken);
    if (!supervisor->has_program_ended)
        interrupts_pass_on(interrupts, supervisor->launch.pid);
    return !supervisor->has_program_ended && !interrupts->is_insistent;
}

bool supervisor_may_watch_another(const struct supervisor *supervisor)
{
    return supervisor->is_attached && supervisor->has_program_ended &&
           sigisemptyset(&supervisor->interrupts.taken);
}

bool supervisor_watch_another(struct supervisor *supervisor, pid_t pid)
{
    end_watch_deinit(&supervisor->end);
    supervisor->end = (struct end_watch){0};
    struct error *error = end_watch_add(&supervisor->end, pid);
    if (!error) {
        eventfd_read(supervisor->launch.exit_fd, &(eventfd_t){0});
        error = end_watch_start(&supervisor->end, supervisor->launch.exit_fd);
    }
    supervisor->has_program_ended = error;
    bool is_known = !error || error->code == ESRCH;
    error_free(error);
    return is_known;
}

void supervisor_wait_to_end(struct supervisor *supervisor)
{
    while (supervisor_wait(supervisor, clock_now_ns() + SECOND, -1))
        continue;
}

/* backstay's own status will hide it. */
static void tell_status(struct supervisor *supervisor)
{
    AUTO_FREE char *text =
        xformat("the program ended with status %d", launch_wait(&supervisor->launch).status);
    supervisor->observer->warning(text);
}

struct error *supervisor_wait_after_failure(struct supervisor *supervisor, struct error *error)
{
    if (supervisor->is_attached)
        return error;
    if (!supervisor->has_program_ended) {
        AUTO_FREE char *cause = error_text(error);
        AUTO_FREE char *warning =
            xformat("%s; the recording has ended, and the program runs on", cause);
        supervisor->observer->warning(warning);
        supervisor_wait_to_end(supervisor);
    }
    if (supervisor->has_program_ended)
        tell_status(supervisor);
    return error;
}

struct launch_outcome supervisor_conclude(struct supervisor *supervisor,
                                          struct profile_writer *writer)
{
    if (supervisor->has_program_ended)
        return launch_wait(&supervisor->launch);
    profile_write_note(writer, "the recording was interrupted; the program ran on");
    return (struct launch_outcome){.status = -1};
}

struct launch_outcome supervisor_leave(const struct supervisor *supervisor)
{
    const struct proc_task *then = &supervisor->at_attachment;
    struct proc_task now;
    if (!proc_read_task(supervisor->launch.pid, 0, &now))
        now = *then;
    uint64_t kernel_ns = now.kernel_ns - then->kernel_ns;
    return (struct launch_outcome){-1, kernel_ns, kernel_ns + now.user_ns - then->user_ns};
}

int supervisor_status(const struct supervisor *supervisor, const struct launch_outcome *outcome)
{
    return outcome->status >= 0 ? outcome->status : 128 + supervisor->interrupts.last_signal;
}

bool supervisor_on_download(void *context, const char *path, uint64_t done, uint64_t total)
{
    struct supervisor *supervisor = context;
    supervisor->observer->download(path, done, total);
    supervisor->skips_downloads |= interrupts_take(&supervisor->interrupts);
    return !supervisor->skips_downloads;
}

char *supervisor_command_line(char *const *argv)
{
    struct buffer line = {0};
    for (; *argv; argv++) {
        AUTO_FREE char *word = text_shell_quoted(*argv);
        buffer_bytes(&line, word, strlen(word));
        buffer_integer(&line, argv[1] ? ' ' : '\0', 1);
    }
    return (char *)line.bytes;
}
