#include "record/sources.h"

#include "base/clock.h"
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

static struct error *attach(const struct opening *opening, const struct perf_plan *plan)
{
    pid_t pid = opening->options->pid;
    TRY(attached_check(pid));
    struct error *error = supervisor_attach(opening->supervisor, pid)
                              ?: perf_sampler_open(pid, plan, &opening->sources->sampler);
    if (error)
        return attached_explain(pid, error);
    attached_warn(pid, opening->options->observer.run.warning);
    return NULL;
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
    if (asked || most >= SESSION_USUAL_HERTZ * 3 / 2)
        return NULL;
    long hertz = MAX(most / 2, 1);
    opening->sources->period_ns = SECOND / hertz;
    opening->sources->note = xformat(
        "sampling at %ld Hz, because kernel.perf_event_max_sample_rate is only %ld", hertz, most);
    opening->options->observer.run.warning(opening->sources->note);
    return NULL;
}

static struct error *start_with_perf(const struct opening *opening)
{
    const struct session_options *options = opening->options;
    TRY(error_wrap(perf_check_access(), "cannot sample"));
    TRY(error_wrap(fit_rate(opening), "cannot sample"));
    struct perf_plan plan = {
        .counters = options->counters,
        .period_ns = opening->sources->period_ns,
        .start = options->argv && !options->delay_ns ? PERF_START_AT_EXEC : PERF_START_ON_REQUEST,
        .is_running = !options->argv,
        .may_hold = options->may_hold,
    };
    if (plan.is_running || counters_find(plan.counters, COUNTER_WALL) >= 0)
        TRY(proc_require_ours(plan.is_running ? "-p" : "--wall"));
    for (size_t i = 0; i < plan.counters->count; i++)
        TRY(counter_check(&plan.counters->all[i]));
    return (options->argv ? launch : attach)(opening, &plan);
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
    sources->period_ns = SECOND / (options->hertz ?: SESSION_USUAL_HERTZ);
    enum session_sampler sampler = options->sampler;
    const char *need = need_for_perf(options);
    if (need && sampler == SESSION_SIGNAL)
        return error_advise(error_new("%s", need), "leave out '--sampler signal'");
    struct error *reason = sampler == SESSION_AUTO ? perf_check_access() : NULL;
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
    free(sources->note);
    *sources = (struct sources){0};
}
