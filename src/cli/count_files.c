#include "cli/count_files.h"

#include "analysis/load.h"
#include "base/buffer.h"
#include "base/output.h"
#include "base/text.h"
#include "export/export.h"

enum { FILE_MODE = 0666 };

struct writing {
    const struct callgrind_options *options;
    const struct count_result *result;
    const struct profile *profile;
};

static struct error *expand(const char *pattern, uint32_t pid, char **path)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    for (const char *at = pattern, *end; *at; at++) {
        AUTO_FREE char *word = NULL;
        const char *value = NULL;
        if (*at != '%' || *++at == '%') {
            buffer_bytes(&text, at, 1);
            continue;
        }
        if (*at == 'p') {
            value = word = xformat("%u", pid);
        } else if (strncmp(at, "q{", 2) == 0 && (end = strchr(at, '}'))) {
            value = getenv(word = memory_check(strndup(at + 2, end - at - 2)));
            at = end;
        }
        if (!value)
            return word ? error_new("%s needs the variable %s, which is not set", pattern, word)
                        : error_new("%s has a %% that is not %%p, %%q{VARIABLE} or %%%%", pattern);
        buffer_bytes(&text, value, strlen(value));
    }
    buffer_string(&text, "");
    *path = xstrdup((const char *)text.bytes);
    return NULL;
}

struct error *count_files_check(const struct callgrind_options *options)
{
    const char *patterns[] = {options->output_pattern, options->log_pattern};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        if (!patterns[i])
            continue;
        AUTO_FREE char *path = NULL;
        AUTO(output_deinit) struct output output = {0};
        TRY(expand(patterns[i], getpid(), &path));
        TRY(export_check_path(path));
        TRY(output_open(&output, path, FILE_MODE));
    }
    return NULL;
}

static bool has_pid(const char *pattern)
{
    for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
        if (at[1] == 'p')
            return true;
    return false;
}

/* Without %p, all processes go into one file, where Callgrind's would overwrite each other. */
static struct count_part key_of(const struct writing *writing, const struct count_part *part)
{
    const struct callgrind_options *options = writing->options;
    struct count_part key = *part;
    key.pid = has_pid(options->output_pattern) ? part->pid : (uint32_t)writing->result->pid;
    key.thread_number = options->separates_threads ? part->thread_number : 0;
    return key;
}

static int compare_keys(const void *left, const void *right)
{
    const struct count_part *a = left, *b = right;
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->number, b->number) ?: COMPARE(a->thread_number, b->thread_number);
}

static bool is_of_part(const struct writing *writing, const struct count_part *key, uint32_t thread)
{
    const struct count_parts *parts = &writing->result->parts;
    if (thread >= parts->all.count)
        return false;
    struct count_part other = key_of(writing, &parts->all.items[thread]);
    return compare_keys(key, &other) == 0;
}

static void write_part(struct writing *writing, const struct count_part *key, FILE *stream)
{
    struct profile part = *writing->profile; /* it borrows all but its costs */
    memset(&part.samples, 0, sizeof part.samples);
    memset(&part.own_costs, 0, sizeof part.own_costs);
    VECTOR_EACH(sample, &writing->profile->samples)
        if (is_of_part(writing, key, sample->thread))
            vector_push(&part.samples, *sample);
    VECTOR_EACH(cost, &writing->profile->own_costs)
        if (is_of_part(writing, key, cost->thread))
            vector_push(&part.own_costs, *cost);
    struct filter none = {0};
    struct selection all = selection_with_metric(&(struct selection){&part, .filter = &none}, 0);
    AUTO_FREE char *trigger = !key->label   ? xstrdup("Program termination")
                              : *key->label ? xformat("Client Request: %s", key->label)
                                            : xstrdup("Client Request");
    callgrind_write(stream, &(struct export_source){&all}, &writing->options->style,
                    &(struct callgrind_part){key->pid, key->number, key->thread_number, trigger});
    vector_deinit(&part.samples);
    vector_deinit(&part.own_costs);
}

/* A part that a dump has ended has its number after a dot, and a thread its own after a dash. */
static struct error *path_of(const struct callgrind_options *options, const struct count_part *key,
                             char **path)
{
    AUTO_FREE char *base = NULL;
    TRY(expand(options->output_pattern, key->pid, &base));
    char part[16] = "", thread[16] = "";
    if (key->label && !options->combines_dumps)
        snprintf(part, sizeof part, ".%u", key->number);
    if (key->thread_number && !options->combines_dumps)
        snprintf(thread, sizeof thread, "-%02u", key->thread_number);
    *path = xformat("%s%s%s", base, part, thread);
    return NULL;
}

/* The keys are in order, and may repeat. */
static struct error *write_file(struct writing *writing, const struct count_part *keys,
                                size_t count)
{
    AUTO_FREE char *path = NULL;
    AUTO(output_deinit) struct output output = {0};
    TRY(path_of(writing->options, keys, &path));
    TRY(export_check_path(path));
    TRY(output_open(&output, path, FILE_MODE));
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_keys(&keys[i - 1], &keys[i]) != 0)
            write_part(writing, &keys[i], output.stream);
    return output_commit(&output);
}

struct error *count_files_write(const struct callgrind_options *options,
                                const struct count_result *result, const char *profile_path)
{
    AUTO(profile_deinit) struct profile profile = {0};
    TRY(profile_load(&profile, profile_path, PROFILE_WITHOUT_TIMELINE));
    struct writing writing = {options, result, &profile};
    AUTO_VECTOR(struct count_part) keys = {0};
    VECTOR_EACH(part, &result->parts.all)
        vector_push(&keys, key_of(&writing, part));
    vector_sort(&keys, compare_keys);
    for (size_t first = 0, end; first < keys.count; first = end) {
        const struct count_part *key = &keys.items[first];
        for (end = first; end < keys.count && keys.items[end].pid == key->pid &&
                          (options->combines_dumps || compare_keys(key, &keys.items[end]) == 0);)
            end++;
        TRY(write_file(&writing, key, end - first));
    }
    return NULL;
}

/* Tools read the process's ID from the start of each line, and its parent's from the heading. */
static struct error *write_log(const struct callgrind_options *options, uint32_t pid,
                               uint32_t parent_pid, const char *text)
{
    AUTO_FREE char *path = NULL, *command = supervisor_command_line(options->count->argv);
    AUTO_FREE char *shown = text_printable(command);
    AUTO(output_deinit) struct output output = {0};
    TRY(expand(options->log_pattern, pid, &path));
    TRY(export_check_path(path));
    TRY(output_open(&output, path, FILE_MODE));
    AUTO_FREE char *lines =
        xformat("backstay count, in the place of Callgrind\nCommand: %s\nParent PID: %u\n\n%s",
                shown, parent_pid, text);
    for (char *rest = lines; *rest;)
        fprintf(output.stream, "==%u== %s\n", pid, strsep(&rest, "\n"));
    return output_commit(&output);
}

struct error *count_files_write_log(const struct callgrind_options *options,
                                    const struct count_result *result, const char *text)
{
    AUTO(map_deinit) struct map written = {0};
    map_set(&written, result->pid, true);
    VECTOR_EACH(part, &result->parts.all) {
        if (!has_pid(options->log_pattern) || map_get(&written, part->pid) != MAP_ABSENT)
            continue;
        map_set(&written, part->pid, true);
        TRY(write_log(options, part->pid, part->parent_pid, ""));
    }
    return write_log(options, result->pid, getpid(), text);
}
