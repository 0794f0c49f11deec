#include "view/live.h"

#include <signal.h>

#include "analysis/words/outcome.h"
#include "base/clock.h"
#include "view/feed.h"
#include "view/output.h"
#include "view/terminal.h"
#include "view/viewer.h"

/* A picture that is dear is renewed less often, so that it takes a fiftieth of a CPU. */
enum { REST_FACTOR = 50 };
static const uint64_t longest_rest_ns = 10 * SECOND, output_delay_ns = 100 * MILLISECOND;

struct live {
    const struct live_options *options;
    struct job *job;
    struct feed feed;
    struct recent recent, frozen;
    bool is_frozen;
    struct printout printout;
    struct desk desk;
    struct entry answer;
    uint64_t rested_ns; /* when the feed is next read */
    uint64_t stale_ns;  /* when new output is to be drawn, or UINT64_MAX */
};

static void live_deinit(struct live *live)
{
    viewer_deinit(&live->desk);
    feed_close(&live->feed);
    recent_deinit(&live->recent);
    recent_deinit(&live->frozen);
    buffer_deinit(&live->printout.text);
}

static const struct recent *shown(const struct live *live)
{
    return live->is_frozen ? &live->frozen : &live->recent;
}

static void hide(struct live *live)
{
    scene_hide(&live->desk.scene, "Waiting for the first samples");
}

/* A filter may name what is yet to run, so the scene's fault is all that is said of it. */
static void show(struct live *live)
{
    const struct profile *profile = recent_profile(shown(live));
    if (profile)
        error_free(scene_show(&live->desk.scene, profile, shown(live)->start_ns));
}

static void tell_error(struct live *live, struct error *error)
{
    AUTO_FREE char *text = error ? error_text(error) : NULL;
    if (error)
        scene_tell(&live->desk.scene, "%s", text);
    error_free(error);
}

static void read_feed(struct live *live)
{
    if (!live->is_frozen)
        hide(live);
    tell_error(live, error_wrap(feed_read(&live->feed, &live->recent), "the recording has ended"));
    if (!live->is_frozen)
        show(live);
}

static void toggle_freeze(struct live *live)
{
    hide(live);
    live->is_frozen = !live->is_frozen;
    recent_deinit(&live->frozen);
    if (live->is_frozen)
        recent_copy(&live->frozen, &live->recent);
    show(live);
}

static void forget(struct live *live)
{
    if (live->is_frozen)
        toggle_freeze(live);
    hide(live);
    recent_clear(&live->recent);
    show(live);
}

static void take_path(void *context, struct key key)
{
    struct live *live = context;
    const char *path = live->answer.text;
    if (key.code != PRESS_ENTER || !*path)
        return;
    int status = live->options->starts_program ? live->job->status : -1;
    struct error *error = strcmp(path, "-") == 0 ? error_new("give a file name")
                                                 : recent_write(shown(live), status, path);
    if (!error)
        scene_tell(&live->desk.scene, "Saved %s to %s",
                   figure_duration(recent_profile(shown(live))->totals.duration_ns).text, path);
    tell_error(live, error);
}

static void take_line(void *context, struct key key)
{
    struct live *live = context;
    if (key.code == PRESS_ENTER && dprintf(live->job->terminal, "%s\n", live->answer.text) < 0)
        scene_tell(&live->desk.scene, "The program does not read its input");
}

static void ask(struct live *live, const char *question, const char *offer,
                void (*take)(void *, struct key))
{
    snprintf(live->answer.text, sizeof live->answer.text, "%s", offer);
    live->desk.prompt = (struct prompt){question, &live->answer, take, live};
}

static void press_in_output(struct live *live, struct key key)
{
    if (key.code == PRESS_CONTROL('d'))
        dprintf(live->job->terminal, "%c", key.code);
    if (key.code != PRESS_ENTER)
        return;
    ask(live, "To the program: ", "", take_line);
    live->desk.prompt.is_secret = job_asks_for_secret(live->job);
}

static void press(void *context, struct key key)
{
    struct live *live = context;
    if (live->desk.tab == TAB_OUTPUT)
        press_in_output(live, key);
    if (!recent_profile(&live->recent))
        return;
    if (key.code == ' ')
        toggle_freeze(live);
    else if (key.code == 'R' && live->feed.socket >= 0)
        forget(live);
    else if (key.code == 'S')
        ask(live, "Save to: ", live->options->save_path, take_path);
    live->stale_ns = 0;
}

static void serve(struct live *live)
{
    bool is_over = live->feed.socket < 0;
    live->desk.state = live->is_frozen ? "frozen" : is_over ? "ended" : "live";
    live->desk.hints = live->is_frozen ? "Space\tgo on\tS\tsave"
                       : is_over       ? "S\tsave"
                                       : "Space\tfreeze\tS\tsave";
    live->stale_ns = UINT64_MAX;
    viewer_serve(&live->desk, press, live);
}

static void read_output(struct live *live)
{
    struct desk *desk = &live->desk;
    if (!printout_read(&live->printout, live->job->terminal) || desk->has_new_output)
        return;
    desk->has_new_output = desk->tab != TAB_OUTPUT;
    live->stale_ns = MIN(live->stale_ns, clock_now_ns() + output_delay_ns);
}

static void take_end(struct live *live)
{
    job_wait(live->job);
    read_feed(live);
    feed_close(&live->feed);
    AUTO_FREE char *ending = outcome_describe(live->job->status);
    if (!recent_profile(&live->recent))
        live->desk.has_quit = true;
    else if (live->options->starts_program || live->job->status)
        scene_tell(&live->desk.scene, "The %s %s; 9 shows its output, and q quits",
                   live->options->starts_program ? "program" : "recorder", ending);
}

/* The shell takes the program for a part of this job. */
static void suspend(struct live *live)
{
    job_signal(live->job, SIGSTOP);
    terminal_suspend();
    job_signal(live->job, SIGCONT);
}

/* Returns the signal that asked for an end, or 0. */
static int watch(struct live *live)
{
    enum { FEED, OUTPUT, END, KEYS };
    for (serve(live); !live->desk.has_quit;) {
        bool is_resting = clock_now_ns() < live->rested_ns;
        struct pollfd watched[] = {[FEED] = {is_resting ? -1 : live->feed.socket, POLLIN},
                                   [OUTPUT] = {live->job->terminal, POLLIN},
                                   [END] = {live->job->exit_fd, POLLIN},
                                   [KEYS] = {terminal_input_fd(), POLLIN}};
        int signal_number =
            terminal_wait(watched, COUNT_OF(watched),
                          MIN(live->stale_ns, is_resting ? live->rested_ns : UINT64_MAX));
        if (signal_number == SIGTSTP)
            suspend(live);
        else if (signal_number == SIGWINCH)
            job_resize(live->job);
        else if (signal_number == SIGUSR1 || signal_number == SIGUSR2)
            job_signal(live->job, signal_number);
        else if (signal_number)
            return signal_number;
        if (watched[OUTPUT].revents)
            read_output(live);
        uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        if (watched[END].revents)
            take_end(live);
        else if (watched[FEED].revents)
            read_feed(live);
        if (signal_number || watched[FEED].revents || watched[END].revents ||
            watched[KEYS].revents || clock_now_ns() >= live->stale_ns)
            serve(live);
        cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        if (watched[FEED].revents)
            live->rested_ns = clock_now_ns() + MIN(cpu_ns * REST_FACTOR, longest_rest_ns);
    }
    return 0;
}

static void pass_output(struct live *live)
{
    struct buffer *text = &live->printout.text;
    if (text->size)
        fwrite(text->bytes, 1, text->size, stdout);
    fflush(stdout);
    text->size = 0;
}

/* Returns false once there will be no more. */
static bool pass_input(const struct job *job)
{
    char keys[256];
    ssize_t size = read(terminal_input_fd(), keys, sizeof keys);
    if (size > 0)
        (void)!write(job->terminal, keys, size);
    return size > 0;
}

/* From here on it is as if the program had been started without top. */
static void relay(struct live *live)
{
    enum { OUTPUT, END, KEYS, MOST_LAST_READS = 64 };
    struct job *job = live->job;
    bool has_keys = live->options->starts_program;
    if (has_keys && job->exit_fd >= 0)
        terminal_pass_keys();
    while (job->exit_fd >= 0) {
        struct pollfd watched[] = {[OUTPUT] = {job->terminal, POLLIN},
                                   [END] = {job->exit_fd, POLLIN},
                                   [KEYS] = {has_keys ? terminal_input_fd() : -1, POLLIN}};
        int signal_number = terminal_wait(watched, COUNT_OF(watched), UINT64_MAX);
        if (signal_number == SIGTSTP) {
            suspend(live);
            terminal_pass_keys();
        } else if (signal_number == SIGWINCH) {
            job_resize(job);
        } else if (signal_number) {
            job_signal(job, signal_number);
        } else if (watched[KEYS].revents) {
            has_keys = pass_input(job);
        }
        if (watched[OUTPUT].revents && printout_read(&live->printout, job->terminal))
            pass_output(live);
        if (watched[END].revents)
            job_wait(job);
    }
    for (int i = 0; i < MOST_LAST_READS && printout_read(&live->printout, job->terminal); i++)
        pass_output(live);
    terminal_close();
}

static void leave(struct live *live, int signal_number)
{
    const struct live_options *options = live->options;
    bool was_recording = live->feed.socket >= 0;
    terminal_close();
    feed_close(&live->feed);
    if (live->printout.is_cut)
        options->tell("the program's earlier output was not kept; redirect it to keep all");
    pass_output(live);
    if (!options->starts_program)
        job_signal(live->job, SIGINT);
    else if (signal_number)
        job_signal(live->job, signal_number);
    else if (was_recording)
        options->tell("stopped recording; the program runs on until it ends or you type Ctrl-C");
    relay(live);
}

struct error *live_run(const struct live_options *options, struct job *job)
{
    AUTO(live_deinit) struct live live = {options, job, {.socket = -1}};
    TRY(job_start(job, options->record, options->context, &live.feed.socket));
    recent_init(&live.recent, options->window_ns);
    viewer_init(&live.desk, options->filter, options->originals, output_pane(&live.printout));
    hide(&live);
    struct error *error = terminal_open();
    leave(&live, error ? 0 : watch(&live));
    return error;
}
