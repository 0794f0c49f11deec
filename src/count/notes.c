#include "count/notes.h"

#include <inttypes.h>

#define INCOMPLETE "the count is incomplete: "

/* Each has the incident's text between its two halves. */
static const struct explanation {
    const char *before, *after, *remedy;
} explanations[OBSTACLE_KINDS] = {
    [OBSTACLE_32_BIT] = {"", " is a 32-bit program", "use 'backstay record'"},
    [OBSTACLE_FOREIGN] = {"", " is no program for this processor",
                          "count it on its own kind of machine"},
    [OBSTACLE_PRIVILEGED] = {"", " is set-user-ID, set-group-ID or has file capabilities",
                             "count it as its owner, or count a copy"},
    [OBSTACLE_UNREADABLE] = {"", " cannot be read", "count it as a user who can read it"},
    [OBSTACLE_NO_ENGINE] =
        {"", " was started where backstay is out of reach, as under another user or root directory",
         "count it with a command of its own"},
    [OBSTACLE_CONFINED] = {"", " was started under a seccomp filter or a debugger",
                           "count it with a command of its own"},
    [OBSTACLE_INSTRUCTION] = {"the program uses ", ", which cannot be run faithfully",
                              "use 'backstay record'"},
    [OBSTACLE_SYSTEM_CALL] = {"the program uses ", ", which cannot be run faithfully",
                              "use 'backstay record'"},
    [OBSTACLE_FAILURE] = {"a process cannot go on: ", "", "use 'backstay record'"},
    [OBSTACLE_UNKNOWN_INSTRUCTION] = {"", " is not known, and raised SIGILL",
                                      "if this processor knows it, build for an older one"},
};

static struct error *explain(const struct count_incident *incident, uint32_t obstacle)
{
    const struct explanation *explanation = &explanations[obstacle];
    return error_advise(error_new("%s%.*s%s", explanation->before, COUNTS_TEXT_SIZE, incident->text,
                                  explanation->after),
                        "%s", explanation->remedy);
}

struct error *count_notes_refusal(const struct counts *shared)
{
    if (!(shared->signs & SIGN_REFUSED))
        return NULL;
    bool has_started = shared->signs & SIGN_STARTED;
    for (size_t i = 0; i < COUNT_OF(shared->incidents); i++) {
        uint32_t obstacle = shared->incidents[i].obstacle;
        if (obstacle >= (has_started ? OBSTACLE_INSTRUCTION : OBSTACLE_32_BIT) &&
            obstacle <= OBSTACLE_FAILURE)
            return error_wrap(explain(&shared->incidents[i], obstacle), "cannot count");
    }
    return error_new("cannot count: a process could not be run faithfully");
}

struct writing {
    struct log *log;
    void (*tell)(const char *text);
};

static PRINTF_LIKE(2) void note(const struct writing *writing, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    if (log_note(writing->log, text) && writing->tell)
        writing->tell(text);
}

static void note_omissions(const struct writing *writing, const struct count_collector *collector)
{
    const struct counts *shared = collector->channel->shared;
    for (size_t i = 0; i < COUNT_OF(shared->incidents); i++) {
        uint32_t obstacle = shared->incidents[i].obstacle;
        if (obstacle == OBSTACLE_NONE || obstacle >= OBSTACLE_KINDS)
            continue;
        struct error *error = explain(&shared->incidents[i], obstacle);
        bool is_refusal = obstacle >= OBSTACLE_INSTRUCTION && obstacle <= OBSTACLE_FAILURE;
        note(&(struct writing){writing->log, is_refusal ? NULL : writing->tell},
             INCOMPLETE "%s%s; %s", error->message,
             obstacle < OBSTACLE_INSTRUCTION ? ", and ran uncounted" : "", error->remedy);
        error_free(error);
    }
    if (shared->signs & SIGN_NO_THREAD_ROOM)
        note(writing, INCOMPLETE "there was no room for some threads; the limit is %d at once",
             COUNTS_MOST_THREADS);
    if (collector->running_count)
        note(writing,
             INCOMPLETE
             "%zu thread(s) ran on when the program had ended; have it wait for its children",
             collector->running_count);
    if (shared->signs & SIGN_NO_COUNTER_ROOM)
        note(writing, "so much code ran that some instructions have no counts of their own; those "
                      "of functions are exact");
    if (collector->tree.totals.unplaced_calls)
        note(writing,
             "%" PRIu64 " calls found no room for their contexts, and have no callers; totals are "
             "exact, and --max-contexts makes room",
             collector->tree.totals.unplaced_calls);
    if (collector->functions.has_lost_image)
        note(writing, "the files of some code could not be read, so it is counted as [unknown]");
    if (collector->has_zeroed_too_late)
        note(writing,
             "so many threads had ended that a request to zero the counts missed some of theirs");
    VECTOR_EACH(toggle, &collector->functions.toggles->all)
        if (!toggle->has_matched)
            note(writing,
                 "--toggle-collect=%s matched no function; one that is inlined everywhere cannot "
                 "toggle",
                 toggle->pattern);
}

static void note_variation(const struct writing *writing, const struct count_collector *collector)
{
    static const struct {
        enum count_sign sign;
        const char *text;
    } causes[] = {
        {SIGN_RANDOM, "the program took random bytes, as for the seeds of hash tables; "
                      "--fixed-random pins them"},
        {SIGN_THREADS, "threads that wait for each other run as the scheduler has it; use one "
                       "thread, or compare several runs"},
        {SIGN_CLOCK, "the program read a clock; if it acts on the time, count only the work with "
                     "--toggle-collect"},
        {SIGN_SIGNALS,
         "signals came from timers or from outside; turn those off, or compare several runs"},
        {SIGN_STRAY_ADDRESSES,
         "some memory could not be given its fixed address; compare several runs"},
        {SIGN_LESSER_CPU,
         "this processor lacks features of the model; choose an older one with --cpu"},
    };
    uint32_t signs = collector->channel->shared->signs;
    if (collector->settings->fixes_random)
        signs &= ~SIGN_RANDOM;
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (signs & causes[i].sign)
            note(writing, "the count may vary: %s", causes[i].text);
}

void count_notes_write(struct count_collector *collector, void (*tell)(const char *text))
{
    struct writing writing = {&collector->pipeline.log, tell};
    note_omissions(&writing, collector);
    note_variation(&writing, collector);
}
