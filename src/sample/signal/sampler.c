#include "sample/signal/sampler.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/timerfd.h>

#include "base/string_pool.h"
#include "launch/preload.h"
#include "linux/cpu_timers.h"
#include "linux/exit_poll.h"
#include "linux/program_file.h"
#include "sample/signal/mail_reader.h"

#define LIBRARY          "libbackstay-sampler.so"
#define WATCHING_LIBRARY "libbackstay-watcher.so"

enum { FIRST_UNBOUNDED_COPY = 64 << 10, MOST_NOTES = 32 };

/* The lowest 'ulimit -v' of which an agent takes no more than an eighth. */
enum { LEAST_GB_TO_SAMPLE = 1, LEAST_GB_TO_WATCH = 8 };

static const uint64_t exit_poll_interval_ns = 250 * MILLISECOND;

struct signal_sampler {
    struct preload preload;
    struct mail_reader reader;
    struct exit_poll exit_poll;
    struct cpu_timers_drift drift;
    uint64_t round; /* of collecting the mail */
    uint64_t period_ns, next_exit_poll_ns;
    int timer_fd;
    char *const *argv;
    const struct watch_plan *plan;
    bool has_heard, is_stopped, was_given_up;
    uint64_t captures, periods;
    struct string_pool programs, notes;
    void (*warn)(const char *text);
    const struct event_handler *handler; /* during a delivery */
};

static void emit(const struct signal_sampler *sampler, struct event *event)
{
    sampler->handler->handle(sampler->handler->context, event);
}

static void note(struct signal_sampler *sampler, const char *text)
{
    size_t known = sampler->notes.strings.count;
    if (known == MOST_NOTES)
        text = "more than is listed went unsampled";
    /* Without a period, another sampler takes the samples, and only the plan is concerned. */
    AUTO_FREE char *full = sampler->period_ns
                               ? xstrdup(text)
                               : xformat("for %s, %s", watch_plan_option(sampler->plan), text);
    if (known <= MOST_NOTES && string_pool_number(&sampler->notes, full) == known)
        emit(sampler, &(struct event){EVENT_NOTE, .name = full});
}

static const char *obstacle_in(const char *command)
{
    AUTO_ELF_FILE struct elf_file *file = program_file_open(command);
    return file ? program_file_obstacle(file) : NULL;
}

static void take_program(struct signal_sampler *sampler, const char *command)
{
    size_t known = sampler->programs.strings.count;
    const char *obstacle =
        string_pool_number(&sampler->programs, command) == known ? obstacle_in(command) : NULL;
    AUTO_FREE char *text = obstacle ? xformat("%s was not sampled: %s", command, obstacle) : NULL;
    if (text)
        note(sampler, text);
}

/* Returns whether the sample is worth anything. */
static bool weigh(struct signal_sampler *sampler, struct mail *mail)
{
    uint64_t *weight = &mail->capture.weight;
    *weight = cpu_timers_correct(&sampler->drift, mail->pid, mail->tid, sampler->round, *weight,
                                 MAX(sampler->period_ns, 1));
    sampler->captures += *weight != 0;
    sampler->periods += *weight;
    return *weight;
}

static void take_message(struct signal_sampler *sampler, const struct mail_message *message)
{
    struct mail *mail = message->mail;
    if (mail->kind == MAIL_EXEC || mail->kind == MAIL_FORK)
        exit_poll_add(&sampler->exit_poll, mail->pid);
    /* After an exec, the first thread's ID may be another thread's. */
    if (mail->kind == MAIL_EXIT || mail->kind == MAIL_EXEC || mail->kind == MAIL_FORK)
        cpu_timers_forget_thread(&sampler->drift, mail->pid, mail->tid);
    sampler->has_heard |= mail->kind == MAIL_EXEC;
    if (mail->kind == MAIL_CAPTURE && mail->capture.metric == MAIL_METRIC_SAMPLES &&
        !weigh(sampler, mail))
        return;
    if (mail->kind == MAIL_PROGRAM)
        take_program(sampler, (const char *)message->body);
    else if (mail->kind == MAIL_NOTE)
        note(sampler, (const char *)message->body);
    else
        mail_message_emit(message, sampler->reader.mailbox, sampler->handler);
}

static void take_mail(struct signal_sampler *sampler)
{
    mail_reader_collect(&sampler->reader);
    sampler->round++;
    for (struct mail_message message; mail_reader_next(&sampler->reader, &message);)
        take_message(sampler, &message);
}

static void sum_up_watching(struct signal_sampler *sampler)
{
    const struct ledger *ledger = sampler->preload.memory;
    AUTO_FREE char *text =
        xformat("%" PRIu64 " calls were not counted, for want of memory or because a signal "
                "handler allocated during an allocation",
                ledger->uncounted);
    if (ledger->uncounted)
        note(sampler, text);
    if (sampler->was_given_up)
        note(sampler, "the program stopped waiting for the recorder; the rest was not counted");
}

static unsigned least_gigabytes(const struct signal_sampler *sampler)
{
    return sampler->plan->count ? LEAST_GB_TO_WATCH : LEAST_GB_TO_SAMPLE;
}

/* NULL if every program had room for the agent. */
static char *describe_cramped(const struct signal_sampler *sampler)
{
    const struct mailbox *mailbox = sampler->reader.mailbox;
    uint32_t count = mailbox->cramped_count;
    if (!count)
        return NULL;
    AUTO_FREE char *others = xformat(" and %" PRIu32 " more", count - 1);
    return xformat("the agent stayed out of %.*s%s, since it would take too much of a 'ulimit -v' "
                   "under %u GB, or such a 'ulimit -d'",
                   MAILBOX_NAME_SIZE, mailbox->cramped_name, count > 1 ? others : "",
                   least_gigabytes(sampler));
}

/* The command may be an emulator, with the program among its arguments. */
static char *explain_absence(void *context)
{
    const struct signal_sampler *sampler = context;
    if (sampler->has_heard)
        return NULL;
    if (sampler->reader.mailbox->cramped_count)
        return describe_cramped(sampler);
    for (char *const *word = sampler->argv; *word; word++) {
        const char *obstacle = obstacle_in(*word);
        if (obstacle)
            return xformat("the preloaded agent never started, and cannot enter %s: %s", *word,
                           obstacle);
    }
    return xstrdup("the preloaded agent never started; it needs a dynamically linked 64-bit "
                   "program with glibc, and /proc");
}

static void sum_up(struct signal_sampler *sampler)
{
    if (sampler->plan->count)
        sum_up_watching(sampler);
    AUTO_FREE char *gap = explain_absence(sampler) ?: describe_cramped(sampler);
    /* Of a recording with no samples at all, the closing message tells the user. */
    if (!sampler->has_heard && sampler->period_ns)
        emit(sampler, &(struct event){EVENT_NOTE, .name = gap});
    else if (gap)
        note(sampler, gap);
    if (!sampler->periods)
        return;
    AUTO_FREE char *text = xformat(
        "the signal sampler took %" PRIu64 " stack%s, at %.0f Hz; each counts as the samples that "
        "its CPU time is worth",
        sampler->captures, sampler->captures == 1 ? "" : "s",
        (double)sampler->captures * SECOND / ((double)sampler->periods * sampler->period_ns));
    string_pool_keep(&sampler->notes, text);
}

/* A process that had ended before the mail was taken has nothing more to say. */
static void deliver(void *context, const struct event_handler *handler)
{
    struct signal_sampler *sampler = context;
    uint64_t now_ns = clock_now_ns(), expiries;
    sampler->handler = handler;
    (void)!read(sampler->timer_fd, &expiries, sizeof expiries);
    take_mail(sampler);
    if (now_ns < sampler->next_exit_poll_ns && !sampler->is_stopped)
        return;
    exit_poll_check(&sampler->exit_poll, sampler->is_stopped);
    take_mail(sampler);
    VECTOR_EACH(pid, &sampler->exit_poll.ended) {
        cpu_timers_forget(&sampler->drift, *pid);
        emit(sampler, &(struct event){EVENT_PROCESS_END, now_ns, *pid, *pid});
    }
    sampler->next_exit_poll_ns = now_ns + exit_poll_interval_ns;
    if (sampler->is_stopped)
        sum_up(sampler);
}

static struct source_counts count(void *context)
{
    const struct signal_sampler *sampler = context;
    const struct mailbox *mailbox = sampler->reader.mailbox;
    return (struct source_counts){sampler->drift.cpu_ns, mailbox->lost_periods,
                                  mailbox->lost_notices,
                                  .between_ticks_ns = sampler->drift.missed_ns};
}

/* The agent finds the other stacks by itself, but for Go's. */
static void set_plan(void *context, pid_t tid, const struct hold_plan *plan)
{
    struct mailbox *mailbox = ((struct signal_sampler *)context)->reader.mailbox;
    struct mail_go_thread *slot = &mailbox->go_threads[(uint32_t)tid % MAILBOX_GO_THREADS];
    if (plan && plan->go.layout.is_known)
        *slot = (struct mail_go_thread){tid, plan->go, plan->go_clue};
    else if (slot->tid == tid)
        slot->tid = 0;
}

static void stop(void *context)
{
    struct signal_sampler *sampler = context;
    sampler->was_given_up |= sampler->reader.mailbox->is_closed && !sampler->is_stopped;
    sampler->reader.mailbox->is_closed = sampler->is_stopped = true;
}

static void close_sampler(void *context)
{
    struct signal_sampler *sampler = context;
    VECTOR_EACH(text, &sampler->notes.strings)
        sampler->warn(*text);
    if (sampler->reader.mailbox)
        stop(sampler);
    close_indirect(&sampler->timer_fd);
    preload_deinit(&sampler->preload);
    mail_reader_deinit(&sampler->reader);
    cpu_timers_drift_deinit(&sampler->drift);
    exit_poll_deinit(&sampler->exit_poll);
    string_pool_deinit(&sampler->programs);
    string_pool_deinit(&sampler->notes);
    free(sampler);
}

struct error *signal_sampler_check(unsigned *most_hertz)
{
    AUTO_FREE char *path = NULL;
    TRY(preload_find_agent(LIBRARY, &path));
    timer_t timer;
    struct timespec tick;
    if (clock_getres(MAILBOX_TIMER_CLOCK, &tick) != 0 ||
        timer_create(MAILBOX_TIMER_CLOCK, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer))
        return error_from_errno("cannot make a timer of CPU time");
    timer_delete(timer);
    *most_hertz = (SECOND + tick.tv_nsec / 2) / MAX(tick.tv_nsec, 1);
    return NULL;
}

static struct error *preload_watcher(struct preload *preload, const struct watch_plan *plan)
{
    TRY(preload_init(preload, WATCHING_LIBRARY, PRELOAD_FIRST, MAILBOX_VARIABLE,
                     sizeof(struct ledger)));
    struct ledger *ledger = preload->memory;
    ledger->topics = watch_plan_topics(plan);
    ledger->heap_interval = plan->heap_interval;
    ledger->taken[0] = 1;
    return NULL;
}

static struct error *start(struct signal_sampler *sampler)
{
    struct timespec interval = clock_timespec(SIGNAL_SAMPLER_COLLECTION_NS);
    if (sampler->timer_fd < 0 ||
        timerfd_settime(sampler->timer_fd, 0, &(struct itimerspec){interval, interval}, NULL) != 0)
        return error_from_errno("cannot make a timer");
    if (sampler->plan->count)
        TRY(preload_watcher(&sampler->preload, sampler->plan));
    else
        TRY(preload_init(&sampler->preload, LIBRARY, PRELOAD_LAST, MAILBOX_VARIABLE,
                         sizeof(struct mailbox)));
    struct mailbox *mailbox = sampler->reader.mailbox = sampler->preload.memory;
    mailbox->version = MAILBOX_VERSION;
    mailbox->period_ns = sampler->period_ns;
    mailbox->least_space = (uint64_t)least_gigabytes(sampler) << 30;
    mailbox->unbounded_copy = FIRST_UNBOUNDED_COPY;
    mailbox->emptied_ns = clock_now_ns();
    mailbox->taken[0] = 1;
    return NULL;
}

struct error *signal_sampler_open(char *const *argv, uint64_t period_ns,
                                  const struct watch_plan *plan, void (*warn)(const char *text),
                                  struct source *source)
{
    const char *command = argv[0], *obstacle = obstacle_in(command);
    if (obstacle && plan->count)
        return error_new("%s preloads an agent, which cannot enter %s: %s", watch_plan_option(plan),
                         command, obstacle);
    if (obstacle)
        return error_new("the signal sampler cannot enter %s: %s", command, obstacle);
    if (period_ns)
        TRY(signal_sampler_check(&(unsigned){0}));
    if (period_ns && cpu_timers_may_interrupt_calls())
        warn("on this kernel, the signal sampler can make a wait such as poll fail with EINTR");
    struct signal_sampler *sampler = xmalloc(sizeof *sampler);
    *sampler = (struct signal_sampler){
        .preload = PRELOAD_NONE,
        .period_ns = period_ns,
        .argv = argv,
        .plan = plan,
        .timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
        .warn = warn,
    };
    *source = (struct source){
        .name = "signal",
        .is_tick_bound = true,
        .misses_threads = true,
        .fd = sampler->timer_fd,
        .deliver = deliver,
        .count = count,
        .set_plan = set_plan,
        .stop = stop,
        .explain_absence = explain_absence,
        .close = close_sampler,
        .context = sampler,
    };
    struct error *error = start(sampler);
    if (error)
        source_close(source);
    return error;
}

struct ledger *signal_sampler_ledger(const struct source *source)
{
    return ((const struct signal_sampler *)source->context)->preload.memory;
}

bool signal_sampler_has_told_of_damage(const struct source *source)
{
    return ((const struct signal_sampler *)source->context)->reader.has_told_of_damage;
}
