#include "cli/runner.h"

#include <strings.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/message.h"
#include "linux/rlimits.h"
#include "profile/writer.h"

enum { MOST_HERTZ = 100000 };

static struct run_ending ending = {
    .was_asked = true}; /* as after attaching, where Ctrl-C is the way to end */

static void show_naming(void)
{
    message_status("backstay: naming functions");
}

static void show_download(const char *path, uint64_t done, uint64_t total)
{
    const double megabyte = 1e6;
    static uint64_t announced;
    if (message_shares_terminal() && done && isatty(STDERR_FILENO) &&
        announced != hash_text(path)) {
        announced = hash_text(path);
        message("fetching debug information for %s (Ctrl-C skips)", text_base_name(path));
    }
    message_status("backstay: fetching debug information for %s: %.1f MB%s (Ctrl-C skips)",
                   text_base_name(path), done / megabyte, total ? "" : " so far");
}

static void show_warning(const char *text)
{
    message("%s", text);
}

static void take_ending(struct run_ending latest)
{
    ending = latest;
    message_resume_lines();
}

/* Whoever started backstay takes its exit for the program's, so it has to wait. An exec gives all
 * memory back, whatever each thread here was doing. */
static void start_anew(const struct launch *program)
{
    if (program->has_outcome) {
        fprintf(stderr, "backstay: the program ended with status %d\n", program->outcome.status);
        return;
    }
    char pid[sizeof "2147483647"];
    snprintf(pid, sizeof pid, "%d", program->pid);
    unsetenv("LD_PRELOAD");
    execl("/proc/self/exe", "backstay", "record", "--" RUNNER_WAIT_FOR_OPTION, pid, (char *)NULL);
}

const struct run_observer runner_observer = {
    .started = message_share_terminal,
    .naming = show_naming,
    .download = show_download,
    .warning = show_warning,
    .ended = take_ending,
    .out_of_memory = start_anew,
};

static struct error *wait_for(pid_t program)
{
    AUTO(supervisor_deinit) struct supervisor supervisor = supervisor_idle(&runner_observer);
    TRY(supervisor_inherit(&supervisor, program));
    supervisor_wait(&supervisor, 0, -1);
    error_free(supervisor_wait_after_failure(&supervisor, error_new("out of memory")));
    return NULL;
}

void runner_wait_for(pid_t program)
{
    prctl(PR_SET_NAME, "backstay"); /* not "exe" */
    message_outcome(wait_for(program));
    exit(runner_end(STATUS_RUNNER_ERROR));
}

static void die_of(int signal_number)
{
    prctl(PR_SET_DUMPABLE, 0); /* our core would replace the program's */
    signal(signal_number, SIG_DFL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal_number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(signal_number);
}

int runner_end(int status)
{
    sigset_t pending;
    sigpending(&pending);
    bool is_interrupted =
        ending.has_late_interrupt || (!ending.was_asked && sigismember(&pending, SIGINT));
    if (ending.signal == SIGINT || (ending.signal && status != STATUS_RUNNER_ERROR))
        die_of(ending.signal);
    else if (is_interrupted)
        die_of(SIGINT);
    return status;
}

/* A pipe in our own session may well lead there too. */
static bool may_reach_our_terminal(pid_t pid, int fd)
{
    AUTO_FREE char *path = xformat("/proc/%d/fd/%d", pid, fd);
    struct stat theirs, ours;
    if (stat(path, &theirs) != 0 || S_ISFIFO(theirs.st_mode))
        return getsid(pid) == getsid(0);
    return S_ISCHR(theirs.st_mode) && fstat(STDERR_FILENO, &ours) == 0 &&
           theirs.st_rdev == ours.st_rdev;
}

void runner_respect_terminal(const struct scope *scope)
{
    VECTOR_EACH(pid, &scope->pids)
        if (may_reach_our_terminal(*pid, STDOUT_FILENO) ||
            may_reach_our_terminal(*pid, STDERR_FILENO))
            message_share_terminal();
}

struct error *runner_open_file(struct guarded_file *file, const char *path,
                               const struct file_kind *kind)
{
    return rlimits_advise(guarded_file_open(file, path, kind));
}

struct error *runner_finish_file(struct guarded_file *file)
{
    return guarded_file_rescue(file, guarded_file_finish(file));
}

const char *runner_parse_path(const char *argument, const struct argp_state *state)
{
    if (!*argument || strcmp(argument, "-") == 0)
        message_usage_error(state, "give a file name: standard output belongs to the program");
    return argument;
}

static unsigned parse_hertz(const char *argument, const struct argp_state *state)
{
    char *end;
    long hertz = strtol(argument, &end, 10);
    if (*end || hertz < 1 || hertz > MOST_HERTZ)
        message_usage_error(state, "-F takes a whole number from 1 to %d, not '%s'", MOST_HERTZ,
                            argument);
    return hertz;
}

static enum session_sampler parse_sampler(const char *argument, const struct argp_state *state)
{
    static const char *const names[] = {
        [SESSION_AUTO] = "auto", [SESSION_PERF] = "perf", [SESSION_SIGNAL] = "signal"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(argument, names[i]) == 0)
            return i;
    message_usage_error(state, "there is no sampler '%s'; use auto, perf or signal", argument);
}

pid_t runner_parse_pid(const char *argument, const struct argp_state *state)
{
    char *end;
    long pid = strtol(argument, &end, 10);
    if (end[strspn(end, " \t\r\n")] || pid < 1 || pid > INT32_MAX)
        message_usage_error(state, "-p takes the ID of one process, not '%s'", argument);
    return pid;
}

static void set_kind(struct scope *scope, enum scope_kind kind, const struct argp_state *state)
{
    if (scope->kind && (scope->kind != SCOPE_PROCESSES || kind != SCOPE_PROCESSES))
        message_usage_error(state, "give only one of -p, --cgroup and --all");
    scope->kind = kind;
}

static void add_pid(struct scope *scope, pid_t pid)
{
    VECTOR_EACH(known, &scope->pids)
        if (*known == pid)
            return;
    vector_push(&scope->pids, pid);
}

/* pgrep and pidof part their IDs with white space. */
static void parse_pids(struct scope *scope, const char *argument, const struct argp_state *state)
{
    static const char separators[] = ", \t\r\n";
    set_kind(scope, SCOPE_PROCESSES, state);
    const char *at = argument;
    do {
        char *end;
        long pid = strtol(at, &end, 10);
        if (!strchr(separators, *end) || pid < 1 || pid > INT32_MAX)
            message_usage_error(state, "-p takes the IDs of processes, such as 12,34, not '%s'",
                                argument);
        add_pid(scope, pid);
        at = end + strspn(end, separators);
    } while (*at);
}

uint64_t runner_parse_seconds(const char *flag, const char *argument,
                              const struct argp_state *state)
{
    const double most = 1e9;
    char *end;
    double seconds = strtod(argument, &end);
    const char *rest = end + strspn(end, " ");
    if (end == argument || rest[*rest == 's'] || !(seconds >= 0 && seconds <= most))
        message_usage_error(state, "%s takes seconds, such as 2.5, not '%s'", flag, argument);
    return seconds * SECOND;
}

error_t runner_parse_session(int key, const char *argument, struct argp_state *state,
                             struct session_options *session)
{
    switch (key) {
    case 'F':
        session->hertz = parse_hertz(argument, state);
        return 0;
    case 'p':
        parse_pids(&session->scope, argument, state);
        return 0;
    case RUNNER_NO_CHILDREN:
        session->scope.omits_children = true;
        return 0;
    case RUNNER_CGROUP:
        set_kind(&session->scope, SCOPE_CGROUP, state);
        message_check_usage(state, scope_set_cgroup(&session->scope, argument));
        return 0;
    case RUNNER_ALL:
        set_kind(&session->scope, SCOPE_MACHINE, state);
        return 0;
    case RUNNER_DURATION:
        session->duration_ns = runner_parse_seconds("--duration", argument, state);
        return 0;
    case RUNNER_NO_STOP:
        session->may_hold = false;
        return 0;
    case RUNNER_SAMPLER:
        session->sampler = parse_sampler(argument, state);
        return 0;
    case ARGP_KEY_ARGS:
        session->argv = state->argv + state->next;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

void runner_check_target(const struct session_options *session, const struct argp_state *state)
{
    const struct scope *scope = &session->scope;
    if (!session->argv && !scope->kind)
        message_usage_error(state, "give a command to run, or a process with -p");
    if (session->argv && scope->kind)
        message_usage_error(state, "give a command or %s, not both; --duration limits the time",
                            scope_option(scope));
    if (scope->omits_children && scope->kind != SCOPE_PROCESSES)
        message_usage_error(state, "--no-children goes only with -p");
    if (!session->duration_ns)
        message_usage_error(state, "--duration must be more than 0");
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
