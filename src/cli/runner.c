#include "cli/runner.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"

static void show_naming(void)
{
    message_status("backstay: naming functions");
}

static void show_download(const char *path, uint64_t done, uint64_t total)
{
    const double megabyte = 1e6;
    message_status("backstay: fetching debug information for %s: %.1f MB%s (Ctrl-C skips)",
                   text_base_name(path), done / megabyte, total ? "" : " so far");
}

static void show_warning(const char *text)
{
    message("%s", text);
}

const struct run_observer runner_observer = {show_naming, show_download, show_warning};

const char *runner_parse_path(const char *argument, const struct argp_state *state)
{
    if (!*argument || strcmp(argument, "-") == 0)
        message_usage_error(state, "give a file name: standard output belongs to the program");
    return argument;
}

void runner_show_next_step(const char *profile_path, const char *page_path)
{
    AUTO_FREE char *quoted = text_shell_quoted(profile_path);
    bool is_default = strcmp(profile_path, DEFAULT_PROFILE) == 0;
    const char *space = is_default ? "" : *profile_path == '-' ? " -- " : " ";
    const char *file = is_default ? "" : quoted;
    if (page_path)
        message("wrote %s and %s; open the page in a browser, or type: backstay report%s%s",
                profile_path, page_path, space, file);
    else
        message("wrote %s; next, type: backstay report%s%s", profile_path, space, file);
}
