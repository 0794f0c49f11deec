#include "base/output.h"
#include "cli/command.h"
#include "cli/message.h"
#include "repair/baseline.h"
#include "repair/batch.h"
#include "repair/check_output.h"

enum { KEY_JSON = 256, KEY_UNDECIDED, KEY_KNOWN, KEY_WRITE_KNOWN };

struct options {
    char **paths;
    size_t path_count;
    bool is_json, lists_undecided;
    const char *known_path, *new_known_path;
};

struct session {
    const struct options *options;
    struct member_list list;
    struct baseline baseline;
    struct check_output output;
    bool has_failed;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case KEY_JSON:
        options->is_json = true;
        return 0;
    case KEY_UNDECIDED:
        options->lists_undecided = true;
        return 0;
    case KEY_KNOWN:
        options->known_path = argument;
        return 0;
    case KEY_WRITE_KNOWN:
        options->new_known_path = argument;
        return 0;
    case ARGP_KEY_ARGS:
        options->paths = state->argv + state->next;
        options->path_count = state->argc - state->next;
        return 0;
    case ARGP_KEY_NO_ARGS:
        message_usage_error(state, "give at least one file");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void session_deinit(struct session *session)
{
    member_list_deinit(&session->list);
    baseline_deinit(&session->baseline);
    check_output_deinit(&session->output);
}

/* One bad file does not keep the others from being checked. */
static void report_failure(struct session *session, struct error *error)
{
    if (!error)
        return;
    session->has_failed = true;
    check_output_error(&session->output, error);
    fflush(stdout);
    message_outcome(error);
}

static void on_result(void *context, struct check_result *result)
{
    struct session *session = context;
    if (result->error) {
        report_failure(session, result->error);
        result->error = NULL;
        return;
    }
    if (result->findings.count || result->undecided.count)
        message_status_clear();
    baseline_note_file(&session->baseline, result->file);
    VECTOR_EACH(finding, &result->findings) {
        if (baseline_note_finding(&session->baseline, result->file, finding) ||
            session->options->new_known_path)
            session->output.known_findings++;
        else
            check_output_finding(&session->output, result->file, finding);
    }
    check_output_file(&session->output, result);
}

static void on_progress(void *context, size_t index, double share)
{
    const struct member_list *list = &((const struct session *)context)->list;
    message_status("checking file %zu of %zu, %.0f%%: %s", index + 1, list->members.count,
                   100 * share, list->members.items[index].name);
}

static void mention_stale_entries(struct baseline *baseline, const char *path)
{
    for (size_t i = 0; i < baseline->entries.count; i++)
        if (baseline_is_stale(baseline, i))
            message("%s:%zu: no longer occurs: %s", path, baseline->entries.items[i].line_number,
                    baseline->lines.strings.items[i]);
}

static struct error *check(struct session *session)
{
    const struct options *options = session->options;
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, 0));
    check_output_init(&session->output, output.stream, options->is_json);
    if (options->known_path)
        TRY(baseline_read(&session->baseline, options->known_path));
    for (size_t i = 0; i < options->path_count; i++)
        report_failure(session, member_list_add(&session->list, options->paths[i]));
    TRY(batch_check(&session->list, options->lists_undecided,
                    &(struct batch_listener){on_result, on_progress, session}));
    message_status_clear();
    check_output_finish(&session->output);
    TRY(output_commit(&output));
    if (session->has_failed)
        return options->new_known_path ? error_new("%s was not written, as it would be incomplete",
                                                   options->new_known_path)
                                       : NULL;
    mention_stale_entries(&session->baseline, options->known_path);
    return options->new_known_path ? baseline_write(&session->baseline, options->new_known_path)
                                   : NULL;
}

int command_cfi_check(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"json", KEY_JSON, NULL, 0, "Print one JSON document"},
        {"undecided", KEY_UNDECIDED, NULL, 0,
         "Also list the undecided functions, with the reasons"},
        {"known", KEY_KNOWN, "LIST", 0, "Pass over the findings in this file"},
        {"write-known", KEY_WRITE_KNOWN, "LIST", 0,
         "Accept all findings, and write them to this file"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "FILE...",
        "Compare the unwind information of executables, libraries, object files and archives with "
        "their code.\vExits with 0 if nothing is found, 1 for findings, and 2 for an error. "
        "'backstay cfi suggest' prints the directives that a function should have.\n\n"
        "Examples:\n"
        "  backstay cfi check libcodec.so\n"
        "  backstay cfi check --known cfi-known.txt libcodec.a"};
    struct options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    AUTO(session_deinit) struct session session = {.options = &options};
    if (message_outcome(check(&session)) != STATUS_OK || session.has_failed)
        return STATUS_ERROR;
    return session.output.findings ? STATUS_FINDINGS : STATUS_OK;
}
