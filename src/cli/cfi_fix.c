#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"
#include "profile/writer.h"
#include "repair/fix.h"

enum { MOST_LISTED = 10 }; /* of each action, without --verbose */

#define PROGRESS_PERIOD_NS (100 * MILLISECOND)

struct options {
    const char *path, *output_path;
    bool is_verbose;
};

struct session {
    const struct options *options;
    struct code_file input;
    size_t counts[FIX_ACTIONS];
    VECTOR(char *) notes; /* shown only if the copy gets written */
    bool has_left_out_notes, can_be_stripped;
    uint64_t progress_due_ns;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key != 'v')
        return command_parse_in_and_out(key, argument, state, &options->path,
                                        &options->output_path);
    options->is_verbose = true;
    return 0;
}

static void session_deinit(struct session *session)
{
    VECTOR_EACH(note, &session->notes)
        free(*note);
    vector_deinit(&session->notes);
    code_file_deinit(&session->input);
}

static char *describe(struct code_file *input, const struct function *function,
                      enum fix_action action)
{
    AUTO_FREE char *name = code_file_function_name(input, function->start);
    if (action != FIX_UNDECIDED)
        return xformat("%s %s", action == FIX_ADDED ? "added" : "corrected", name);
    return xformat("left %s undecided at 0x%" PRIx64 ": %s", name, function->undecided_address,
                   undecided_text(function->undecided));
}

static void on_function(void *context, const struct function *function, enum fix_action action,
                        double progress)
{
    struct session *session = context;
    if (clock_now_ns() >= session->progress_due_ns) {
        message_status("fixing, %.0f%%: %s", 100 * progress, session->options->path);
        session->progress_due_ns = clock_now_ns() + PROGRESS_PERIOD_NS;
    }
    session->counts[action]++;
    if (action == FIX_KEPT)
        return;
    if (session->options->is_verbose ||
        (action != FIX_ADDED && session->counts[action] <= MOST_LISTED))
        vector_push(&session->notes, describe(&session->input, function, action));
    else
        session->has_left_out_notes = true;
}

static void summarize(const struct session *session)
{
    const struct elf_file *file = session->input.file;
    const size_t *counts = session->counts;
    VECTOR_EACH(note, &session->notes)
        message("%s", *note);
    message("wrote %s; functions: %zu added, %zu corrected, %zu kept, %zu left undecided%s",
            session->options->output_path, counts[FIX_ADDED], counts[FIX_CORRECTED],
            counts[FIX_KEPT], counts[FIX_UNDECIDED],
            session->has_left_out_notes ? " (--verbose names them all)" : "");
    if (!session->can_be_stripped)
        message("its program headers had to move, so do not strip it; strip the original instead");
    AUTO_FREE char *quoted = text_shell_quoted(session->options->output_path);
    if (!elf_nextscn(file->elf, NULL))
        message("like the original, it has no section headers, which perf and gdb need");
    else if (*file->build_id)
        message("it keeps the build ID; if perf has seen the original, run: "
                "perf buildid-cache --update %s",
                quoted);
}

static struct error *fix(struct session *session)
{
    const struct options *options = session->options;
    AUTO(member_list_deinit) struct member_list list = {0};
    TRY(member_list_add(&list, options->path));
    if (list.members.count != 1 || list.members.items[0].is_in_archive)
        return error_advise(error_new("cannot fix %s: it is an archive", options->path),
                            "fix the file that it is linked into");
    TRY(code_file_open(&session->input, &list.members.items[0]));
    session->progress_due_ns = clock_now_ns() + PROGRESS_PERIOD_NS;
    TRY(file_kind_protect(&profile_file_kind, options->output_path));
    TRY(fix_write(&session->input, options->output_path, on_function, session,
                  &session->can_be_stripped));
    summarize(session);
    return NULL;
}

int command_cfi_fix(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "OUT", 0, "Where to write the copy"},
        {"verbose", 'v', NULL, 0, "Name every function that is added, corrected or left undecided"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "FILE -o OUT",
        "Write a copy of an executable or a shared library that other tools can unwind.\v"
        "The copy runs as before, and has a complete .eh_frame and .eh_frame_hdr. "
        "FILE is never changed.\n\n"
        "Example:\n"
        "  backstay cfi fix libgmp.so.10 -o fixed/libgmp.so.10"};
    struct options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    AUTO(session_deinit) struct session session = {.options = &options};
    return message_outcome(fix(&session));
}
