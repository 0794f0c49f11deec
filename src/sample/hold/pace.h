/* Chooses the samples of a thread that get a copy, so that copies take about 3% of its time.
 *
 * A sample that is skipped counts toward the next one that is not, so the choice must have nothing
 * to do with what the thread is doing. It therefore goes by long averages. A rest after each dear
 * copy would fall in the program's deep phases, and move their time to the shallow ones. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed pace is that of a new thread. */
struct hold_pace {
    uint64_t sample_count, call_count, copy_count;
    uint64_t called_ns; /* when a sample last called for a copy */
    double gap_ns;      /* between two that do */
    double need;        /* the share of its samples that call for a copy */
    double cost_ns;     /* of a copy */
    double strain;      /* how far the recorder was behind at the last one; 0 if it kept up */
    double turns;       /* until the next one */
    unsigned short seed[3];
};

/* To be called for each sample. `interval_ns` is the thread's CPU time between two. */
bool hold_pace_is_turn(struct hold_pace *pace, bool calls_for_copy, uint64_t now_ns,
                       uint64_t interval_ns);

/* `backlog` is how many bytes of copies the recorder has yet to take. */
void hold_pace_count_copy(struct hold_pace *pace, uint64_t cost_ns, size_t backlog);
