/* Finds the stacks for one thread's stretches of running, waiting for a CPU and sleeping, and logs
 * each as a span at its own time. A stretch for which no stack has evidence is logged as broken. */
#pragma once

#include "log/log.h"

/* What all threads' spans have in common. */
struct wall_metric {
    struct log *log;
    uint16_t number;
    uint64_t period_ns;
    bool sees_kernel; /* if not, that is where a thread ran for periods without a sample */
};

/* Where time is logged. */
struct wall_stack {
    uint32_t node;
    uint16_t ending;
    bool is_known;
};

enum stretch_kind { STRETCH_RUN, STRETCH_WAIT, STRETCH_SLEEP };

struct stretch {
    uint64_t start_ns, ns;
    enum stretch_kind kind;
    uint64_t class; /* the same for those that can stand for each other; 0 if only a sample can */
};

struct stretches {
    VECTOR(struct stretch) all; /* by time */
    uint64_t ns;                /* of all but the waits that have no class */
};

/* A zeroed one, given a metric and a thread, is ready. */
struct wall_spans {
    const struct wall_metric *metric;
    struct thread *thread;
    struct stretches recent;      /* may yet be joined with others of their kind */
    struct stretches unsampled;   /* runs and waits */
    struct profile_sample latest; /* its weight is 0 if there is none since the last long sleep */
    uint64_t open_ns;             /* the time of that, or of the sleep */
    int64_t credit_ns;            /* what samples stood for, less the running time that they got */
    VECTOR(struct sleep_class) classes;
    struct map class_positions;
};

#define WALL_WAITING_STATE "[waiting for a CPU]"

/* The stack of a sample, with the state as its innermost frame. */
struct wall_stack wall_stack_under(const struct wall_metric *metric, struct profile_sample stack,
                                   const char *state);

/* Takes the thread's next stretch, whose stack is not known. */
void wall_spans_add(struct wall_spans *spans, struct stretch stretch);

/* Takes a stretch that nothing else may stand for, such as a long sleep. If its stack is not known,
 * it is broken. No sample stands for time on its other side. */
void wall_spans_add_alone(struct wall_spans *spans, struct stretch stretch,
                          struct wall_stack stack);

/* Takes a short sleep or a wait whose stack was read. It stands for the missed ones of its class
 * nearby. */
void wall_spans_add_found(struct wall_spans *spans, struct stretch found, struct wall_stack stack);

/* A sample of CPU time stands for the periods that the thread ran before it, and for the waits for
 * a CPU among them. The stretches must have reached its time. */
void wall_spans_take_sample(struct wall_spans *spans, struct profile_sample sample);

/* Logs the running time that has no sample, but for the last so many periods of it. */
void wall_spans_catch_up(struct wall_spans *spans, uint64_t open_periods);

/* Logs all that is left, and frees its memory. It can then be used again. */
void wall_spans_finish(struct wall_spans *spans);
