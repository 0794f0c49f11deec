#include "record/sources.h"

#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/text.h"
#include "launch/attached.h"
#include "linux/cpu_timers.h"
#include "linux/proc.h"
#include "sample/perf/event.h"
#include "sample/perf/sampler.h"
#include "sample/signal/sampler.h"

struct opening {
    struct sources *sources;
    const struct session_options *options;
    struct supervisor *supervisor;
};

/* Takes the text. */
static void note(const struct opening *opening, char *text)
{
    vector_push(&opening->sources->notes, text);
    opening->options->observer.run.warning(text);
}

static void note_forbidden(const struct opening *opening)
{
    AUTO_FREE pid_t *pids = scope_list(&opening->options->scope);
    size_t count = 0;
    pid_t example = 0;
    for (const pid_t *pid = pids; *pid; pid++) {
        pid_t tid = proc_living_thread(*pid);
        if (tid && !perf_may_follow(tid) && !count++)
            example = *pid;
    }
    if (count)
        note(opening, xformat("left out %zu descendant%s, such as process %d, which this user may "
                              "not sample; use sudo",
                              count, plural(count), example));
}

static struct error *attach(const struct opening *opening, const struct perf_plan *plan)
{
    const struct scope *scope = plan->scope;
    VECTOR_EACH(pid, &scope->pids) {
        TRY(attached_check(*pid));
        if (!perf_may_follow(proc_living_thread(*pid)))
            return attached_not_ours(*pid);
    }
    struct error *error = supervisor_attach(opening->supervisor, scope)
                              ?: perf_sampler_open(0, plan, &opening->sources->sampler);
    if (error)
        return attached_explain(scope->pids.items[0], error);
    VECTOR_EACH(pid, &scope->pids)
        attached_warn(*pid, opening->options->observer.run.warning);
    note_forbidden(opening);
    return NULL;
}

static struct error *sample_cpus(const struct opening *opening, const struct perf_plan *plan)
{
    TRY(supervisor_attach(opening->supervisor, plan->scope));
    TRY(error_wrap(perf_sampler_open(0, plan, &opening->sources->sampler), "cannot sample with %s",
                   scope_option(plan->scope)));
    if (proc_probe(1, 0) == PROC_DENIED)
        note(opening, xstrdup("other users' processes may be sampled but not read, so their stacks "
                              "can be broken; use sudo, or '--cap-add SYS_PTRACE' in a container"));
    return NULL;
}

/* One thread unwinds the samples of all CPUs, and should stay far from busy. */
unsigned sources_hertz_for_cpus(unsigned cpu_count)
{
    enum { MOST_SAMPLES_PER_SECOND = 8000 };
    static const unsigned rates[] = {SESSION_USUAL_HERTZ, 499, 199, 99, 49, 19, 9};
    size_t i = 0;
    while (i + 1 < COUNT_OF(rates) && rates[i] * cpu_count > MOST_SAMPLES_PER_SECOND)
        i++;
    return rates[i];
}

static unsigned default_hertz(const struct session_options *options)
{
    return scope_is_by_cpu(&options->scope) ? sources_hertz_for_cpus(get_nprocs())
                                            : SESSION_USUAL_HERTZ;
}

static struct error *launch(const struct opening *opening, const struct perf_plan *plan)
{
    const struct session_options *options = opening->options;
    if (options->watching.count)
        TRY(signal_sampler_open(options->argv, 0, &options->watching, options->observer.run.warning,
                                &opening->sources->agent));
    TRY(supervisor_start(opening->supervisor, options->argv));
    return error_wrap(
        perf_sampler_open(opening->supervisor->launch.pid, plan, &opening->sources->sampler),
        "cannot sample");
}

/* A kernel lowers its limit by itself when interrupts take too long. It applies the limit to each
 * tick, and so throttles a rate that is only a little below it. */
static struct error *fit_rate(const struct opening *opening)
{
    unsigned asked = opening->options->hertz;
    long most;
    if (!proc_kernel_setting("perf_event_max_sample_rate", &most))
        return NULL;
    if (asked > most)
        return error_advise(
            error_new("%u Hz is more than kernel.perf_event_max_sample_rate, which is %ld", asked,
                      most),
            "choose a lower -F");
    if (asked || most >= default_hertz(opening->options) * 3 / 2)
        return NULL;
    long hertz = MAX(most / 2, 1);
    opening->sources->period_ns = SECOND / hertz;
    note(opening,
         xformat("sampling at %ld Hz, because kernel.perf_event_max_sample_rate is only %ld", hertz,
                 most));
    return NULL;
}

static struct error *start_with_perf(const struct opening *opening)
{
    const struct session_options *options = opening->options;
    bool is_by_cpu = scope_is_by_cpu(&options->scope);
    if (is_by_cpu)
        TRY(error_wrap(perf_check_cpu_access(-1), "cannot sample with %s",
                       scope_option(&options->scope)));
    TRY(error_wrap(perf_check_access(), "cannot sample"));
    TRY(error_wrap(fit_rate(opening), "cannot sample"));
    struct perf_plan plan = {
        .counters = options->counters,
        .period_ns = opening->sources->period_ns,
        .start = options->argv && !options->delay_ns ? PERF_START_AT_EXEC : PERF_START_ON_REQUEST,
        .is_running = !options->argv,
        .may_hold = options->may_hold,
        .scope = options->argv ? NULL : &options->scope,
    };
    if (plan.is_running || counters_find(plan.counters, COUNTER_WALL) >= 0)
        TRY(proc_require_ours(plan.is_running ? scope_option(plan.scope) : "--wall"));
    for (size_t i = 0; i < plan.counters->count; i++)
        TRY(counter_check(&plan.counters->all[i]));
    return (options->argv ? launch : is_by_cpu ? sample_cpus : attach)(opening, &plan);
}

static struct error *start_with_signals(const struct opening *opening)
{
    const struct session_options *options = opening->options;
    TRY(signal_sampler_open(options->argv, opening->sources->period_ns, &options->watching,
                            options->observer.run.warning, &opening->sources->sampler));
    return supervisor_start(opening->supervisor, options->argv);
}

/* Takes the reason why perf events cannot be used. */
static struct error *fall_back(const struct opening *opening, struct error *reason)
{
    struct error *error = cpu_timers_check_harmless() ?: start_with_signals(opening);
    if (error) {
        AUTO_FREE char *text = error_text(error);
        error_free(error);
        AUTO_FREE char *cause = reason->message;
        reason->message = xformat("%s; and %s", text, cause);
        return reason;
    }
    AUTO_FREE char *warning =
        xformat("%s; using the signal sampler (see 'backstay doctor')", reason->message);
    error_free(reason);
    opening->options->observer.run.warning(warning);
    return NULL;
}

/* What the options ask for that only the kernel's sampler can do, or NULL. */
static const char *need_for_perf(const struct session_options *options)
{
    const struct counters *counters = options->counters;
    if (scope_is_by_cpu(&options->scope))
        return "--all and --cgroup need the kernel's sampler";
    if (!options->argv)
        return "-p needs the kernel's sampler: the signal sampler is loaded as a program starts";
    if (counters_find(counters, COUNTER_WALL) >= 0)
        return "--wall needs the kernel's sampler: the signal sampler sees only running threads";
    if (counters->count > 1 || strcmp(counters->all[0].name, "samples") != 0)
        return "-e needs the kernel's counters, and the signal sampler has only a CPU timer";
    return NULL;
}

struct error *sources_open(struct sources *sources, const struct session_options *options,
                           struct supervisor *supervisor)
{
    const struct opening *opening = &(struct opening){sources, options, supervisor};
    sources->period_ns = SECOND / (options->hertz ?: default_hertz(options));
    enum session_sampler sampler = options->sampler;
    const char *need = need_for_perf(options);
    if (need && sampler == SESSION_SIGNAL)
        return error_advise(error_new("%s", need), "leave out '--sampler signal'");
    bool may_choose = sampler == SESSION_AUTO && !scope_is_by_cpu(&options->scope);
    struct error *reason = may_choose ? perf_check_access() : NULL;
    if (reason && need)
        return error_wrap(reason, "%s", need);
    if (reason)
        return fall_back(opening, reason);
    return (sampler == SESSION_SIGNAL ? start_with_signals : start_with_perf)(opening);
}

struct watcher_options sources_watching(const struct sources *sources,
                                        const struct watch_plan *plan)
{
    if (!plan->count)
        return (struct watcher_options){plan};
    bool is_sampler = !sources->agent.context;
    return (struct watcher_options){plan, is_sampler ? &sources->sampler : &sources->agent,
                                    is_sampler};
}

void sources_close(struct sources *sources)
{
    source_close(&sources->sampler);
    source_close(&sources->agent);
    VECTOR_EACH(text, &sources->notes)
        free(*text);
    vector_deinit(&sources->notes);
    *sources = (struct sources){0};
}
