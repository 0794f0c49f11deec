/* Writes a target's stacks to a profile. It numbers frames as they come, and names them when their
 * image is closed. */
#pragma once

#include "log/names.h"
#include "target/target.h"

struct sample_tally {
    uint64_t count;                /* of the first metric; one of several periods counts for each */
    uint64_t weight, whole_weight; /* likewise */
    uint64_t periods;              /* the weight of `samples` */
};

/* Frames that are no place in any code. */
enum label_kind {
    LABEL_STATE,   /* what a thread does off its CPU */
    LABEL_WATCHED, /* a function that an agent interposes on, or the file that it is used on */
    LABEL_KINDS
};

struct labels {
    struct string_pool texts;
    VECTOR(uint32_t) frames; /* by the text's number */
    uint32_t profile_binary; /* valid once it has a frame */
};

/* The frames that the profile has in one image. */
struct image_log {
    uint32_t profile_binary; /* valid once it has a frame */
    struct map frames;
    uint32_t named_count, named_end; /* so many have names already: those with lower numbers */
};

struct log {
    struct target *target;
    struct profile_writer *writer;
    struct namer_listener *listener; /* the target's */
    uint64_t start_ns;
    bool is_monotonic; /* its times are by CLOCK_MONOTONIC, as a jitdump's are */

    int periods_metric;    /* the number of `samples`, or -1 */
    uint16_t first_metric; /* the profile's number for what is metric 0 here */
    struct sample_tally tally;
    const struct map *processes; /* their numbers in the profile, by ID; may be NULL */
    /* If set, hears of each sample of the periods' metric, as it was put. */
    void (*on_periods)(void *context, struct thread *thread, struct profile_sample sample);
    void *context;

    VECTOR(struct image_log) images; /* by number */
    struct labels labels[LABEL_KINDS];
    struct map sources; /* the profile's binary for a hash of each runtime's file */
    struct string_pool notes;
    struct late_names late;
    bool names_early;
    struct namer *kernel; /* if so; or NULL */
    /* The last stack from its root. The next mostly shares much of it, which then costs little. */
    VECTOR(struct logged_frame) path;
};

void log_deinit(struct log *log);

void log_sample(struct log *log, struct thread *thread, uint64_t time_ns,
                const struct sampled_stack *stack, uint16_t metric, uint64_t weight);

/* The same in two steps. The first gives a sample its node and its ending; a stack may have no
 * frames. The second takes one whose time is by the events' clock, and sets its thread. */
struct profile_sample log_place(struct log *log, const struct sampled_stack *stack);
void log_put(struct log *log, struct thread *thread, struct profile_sample sample);

/* The profile's numbers for these, which are written if they are new. */
uint32_t log_thread(struct log *log, struct thread *thread);
uint32_t log_frame(struct log *log, const struct walk_frame *frame);
uint32_t log_label(struct log *log, enum label_kind kind, const char *text);

/* Returns false, and writes nothing, if the profile has that note. */
bool log_note(struct log *log, const char *text);

/* Whether so many images have no users, or so many functions of runtimes have been met, that some
 * should be forgotten. */
bool log_is_crowded(const struct log *log);

/* Names and closes the older images, and forgets the functions. No stack may still refer to either.
 * Names that need a download, which would hold up the recording, are put off until the end. */
void log_close_unused(struct log *log);

/* Names the frames that have no names yet, for a reader that does not wait for the end. */
void log_name_so_far(struct log *log);

/* Names all frames, and goes on with another profile. */
void log_turn_over(struct log *log, struct profile_writer *next);

/* Names all frames and closes all images, once the target has no more threads. */
void log_finish(struct log *log);
