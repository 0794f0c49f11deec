#include "export/json.h"

#include "analysis/ipc.h"
#include "base/text.h"

void json_end_when_out_of_memory(void)
{
    json_set_alloc_funcs(xmalloc, free);
}

void json_put(json_t *object, const char *key, json_t *value)
{
    memory_check(json_object_set_new(object, key, value) == 0 ? object : NULL);
}

void json_push(json_t *array, json_t *value)
{
    memory_check(json_array_append_new(array, value) == 0 ? array : NULL);
}

void json_put_count(json_t *object, const char *key, uint64_t count)
{
    json_put(object, key, json_integer(MIN(count, INT64_MAX)));
}

void json_put_ratio(json_t *object, const char *key, double ratio)
{
    json_put(object, key, ratio ? json_real(ratio) : json_null());
}

void json_put_language(json_t *object, enum language language)
{
    if (language)
        json_put(object, "language", json_string(language_names[language].name));
}

json_t *json_text(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    return json_string(printable);
}

json_t *json_push_object(json_t *array)
{
    json_t *item = json_object();
    json_push(array, item);
    return item;
}

json_t *json_put_array(json_t *object, const char *key)
{
    json_t *member = json_array();
    json_put(object, key, member);
    return member;
}

json_t *json_put_object(json_t *object, const char *key)
{
    json_t *member = json_object();
    json_put(object, key, member);
    return member;
}

/* As many as a double always keeps. */
#define REAL_DIGITS JSON_REAL_PRECISION(15)

struct json_writer json_write_head(FILE *stream, const json_t *head)
{
    AUTO_FREE char *text = memory_check(json_dumps(head, JSON_INDENT(2) | REAL_DIGITS));
    fwrite(text, 1, strlen(text) - strlen("\n}"), stream);
    return (struct json_writer){stream};
}

static void end_list(const struct json_writer *writer)
{
    if (writer->is_in_list)
        fputs(writer->has_items ? "\n  ]" : "]", writer->stream);
}

void json_write_list(struct json_writer *writer, const char *key)
{
    end_list(writer);
    fprintf(writer->stream, ",\n  \"%s\": [", key);
    *writer = (struct json_writer){writer->stream, .is_in_list = true};
}

void json_write_item(struct json_writer *writer, const json_t *item)
{
    fputs(writer->has_items ? ",\n    " : "\n    ", writer->stream);
    json_dumpf(item, writer->stream, REAL_DIGITS);
    writer->has_items = true;
}

void json_write_end(struct json_writer *writer)
{
    end_list(writer);
    fputs("\n}\n", writer->stream);
}

static void push_counters(json_t *counters, const struct profile *profile)
{
    VECTOR_EACH(metric, &profile->metrics) {
        if (!metric->counting.wanted_ns)
            continue;
        json_t *item = json_push_object(counters);
        json_put(item, "metric", json_text(metric->name));
        json_put_count(item, "count", metric->counting.count);
        json_put_count(item, "counted_ns", metric->counting.counted_ns);
        json_put(item, "is_scaled", json_boolean(metric_is_multiplexed(metric)));
    }
}

static void put_recording(json_t *recording, const struct profile *profile)
{
    json_put(recording, "command", json_text(profile->origin.command));
    json_put(recording, "machine", json_text(profile->origin.machine));
    json_put(recording, "sampler", json_text(profile->origin.sampler));
    json_put_count(recording, "start_unix_ns", profile->origin.start_unix_ns);
    json_put_count(recording, "period_ns", profile->origin.period_ns);
    json_put_count(recording, "duration_ns", profile->totals.duration_ns);
    json_put_count(recording, "paused_ns", profile->totals.paused_ns);
    json_put_count(recording, "cpu_ns", profile->totals.cpu_ns);
    json_put(recording, "sees_kernel", json_boolean(profile->origin.sees_kernel));
    json_put(recording, "exit_status",
             profile->exit_status < 0 ? json_null() : json_integer(profile->exit_status));
    json_t *metrics = json_put_array(recording, "metrics");
    VECTOR_EACH(metric, &profile->metrics)
        json_push(metrics, json_text(metric->name));
    push_counters(json_put_array(recording, "counters"), profile);
    json_put_ratio(recording, "ipc", ipc_overall(profile));
}

static json_t *tracing_json(const struct profile_tracing *tracing)
{
    static const char *const timings[PROFILE_TIMING_KINDS] = {
        [PROFILE_TIMING_NONE] = "none",
        [PROFILE_TIMING_CLOCK] = "clock",
        [PROFILE_TIMING_SAMPLED] = "sampled",
        [PROFILE_TIMING_MIXED] = "mixed",
    };
    json_t *object = json_object();
    json_put(object, "hooks", json_text(tracing->hooks));
    json_put(object, "timing", json_string(timings[tracing->timing]));
    json_put_count(object, "hook_cost_ps", tracing->hook_cost_ps);
    json_put_count(object, "unplaced_calls", tracing->unplaced_calls);
    json_put(object, "has_timeline", json_boolean(tracing->has_timeline));
    json_put_count(object, "dropped_calls", tracing->dropped_calls);
    if (tracing->slower_than_ns)
        json_put_count(object, "slower_than_ns", tracing->slower_than_ns);
    return object;
}

static void put_selection(json_t *object, const struct overview *overview)
{
    const struct selection *selection = overview->selection;
    json_put(object, "metric", json_string(overview->metric));
    json_put(object, "unit", json_text(overview->unit_name));
    json_put(object, "method",
             json_string(metric_method_names[selection_metric(selection)->method]));
    json_put_count(object, "weight", overview->weight);
    json_put_count(object, "unfiltered_weight", selection->metric_weight);
    json_t *filters = json_put_object(object, "filters");
    for (enum filter_kind kind = 0; kind < FILTER_KINDS; kind++) {
        json_t *patterns = json_put_array(filters, filter_kind_name(kind));
        VECTOR_EACH(pattern, &selection->filter->patterns[kind])
            json_push(patterns, json_text(*pattern));
    }
    const struct filter *filter = selection->filter;
    json_put_count(object, "from_ns", filter->from_ns);
    json_put(object, "until_ns", filter->until_ns ? json_integer(filter->until_ns) : json_null());
    json_put(object, "hides_idle", json_boolean(filter->hides_idle));
    json_put(object, "frames", json_string(frames_shown_names[selection->frames]));
    json_put(object, "cuts_callers", json_boolean(filter->cuts_callers));
    json_put(object, "folds_inlines", json_boolean(filter->folds_inlines));
    json_put(object, "by", json_string(grouping_names[filter->grouping]));
}

static void push_breaks(json_t *breaks, const struct profile *profile, const struct trust *trust)
{
    enum { MOST_BREAKS = 1000 };
    for (size_t i = 0; i < MIN(trust->breaks.all.count, MOST_BREAKS); i++) {
        const struct trust_share *share = &trust->breaks.all.items[i];
        const struct profile_function *function = &profile->functions.items[share->detail];
        json_t *item = json_push_object(breaks);
        const struct profile_ending *ending = &profile->endings.items[share->subject];
        json_put(item, "code", json_text(ending_code(ending->kind)));
        json_put(item, "reason", json_text(ending->reason));
        json_put(item, "function", json_text(function->name));
        json_put(item, "binary", json_text(profile->binaries.items[function->binary].path));
        json_put_count(item, "weight", share->weight);
    }
}

static void put_steps(json_t *steps, const struct profile *profile, const struct trust *trust)
{
    for (enum profile_step step = PROFILE_STEP_TABLE + 1; step < PROFILE_STEP_KINDS; step++) {
        json_t *object = json_put_object(steps, trust_step_name(step));
        json_put_count(object, "weight", trust->step_weights[step]);
        json_t *binaries = json_put_array(object, "binaries");
        VECTOR_EACH(share, &trust->step_binaries[step].all) {
            json_t *item = json_push_object(binaries);
            json_put(item, "binary", json_text(profile->binaries.items[share->subject].path));
            json_put_count(item, "weight", share->weight);
        }
    }
}

static void push_caveats(json_t *array, const struct caveats *caveats)
{
    VECTOR_EACH(caveat, &caveats->all) {
        json_t *item = json_push_object(array);
        json_put(item, "kind", json_text(caveat->kind));
        json_put(item, "is_warning", json_boolean(caveat->is_warning));
        json_put(item, "text", json_text(caveat->text));
        json_put(item, "remedy", json_text(caveat->remedy));
        json_t *places = json_put_array(item, "places");
        for (const char *const *place = caveat->places; *place; place++)
            json_push(places, json_text(*place + strspn(*place, " ")));
    }
}

static void put_trust(json_t *object, const struct overview *overview)
{
    const struct profile *profile = selection_recorded(overview->selection);
    const struct trust *trust = &overview->trust;
    json_put_count(object, "samples", trust->samples);
    json_put_count(object, "weight", trust->weight);
    json_put_count(object, "whole_weight", trust->whole_weight);
    json_put(object, "hides_breaks", json_boolean(profile->origin.hides_breaks));
    json_put_count(object, "lost_samples", profile->totals.lost_samples);
    json_put_count(object, "lost_notices", profile->totals.lost_notices);
    json_put_count(object, "throttles", profile->totals.throttles);
    json_put_count(object, "unseen_kernel_ns", trust->unseen.kernel_ns);
    json_put_count(object, "unseen_other_ns", trust->unseen.other_ns);
    json_put(object, "is_finished", json_boolean(profile->is_finished));
    json_put(object, "damage", *profile->damage ? json_text(profile->damage) : json_null());
    push_breaks(json_put_array(object, "breaks"), profile, trust);
    put_steps(json_put_object(object, "steps"), profile, trust);
    push_caveats(json_put_array(object, "caveats"), &overview->caveats);
}

static void push_threads(json_t *threads, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    AUTO_FREE uint64_t *weights = xcalloc(profile->threads.count, sizeof *weights);
    VECTOR_EACH(sample, &profile->samples)
        weights[sample->thread] += selection_keeps(selection, sample) ? sample->weight : 0;
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        if (!weights[i])
            continue;
        json_t *item = json_push_object(threads);
        json_put_count(item, "pid", thread->pid);
        json_put_count(item, "tid", thread->tid);
        json_put(item, "process", json_text(thread->process_name));
        json_put(item, "name", json_text(thread->name));
        json_put_count(item, "weight", weights[i]);
    }
}

void json_put_overview(json_t *document, const struct overview *overview)
{
    const struct profile *profile = selection_recorded(overview->selection);
    put_recording(json_put_object(document, "recording"), profile);
    json_put(document, "tracing",
             profile->tracing.hooks ? tracing_json(&profile->tracing) : json_null());
    put_selection(json_put_object(document, "selection"), overview);
    put_trust(json_put_object(document, "trust"), overview);
    push_threads(json_put_array(document, "threads"), overview->selection);
}
