/* What a sampler delivers, in the order of time: captures, and notices that explain them.
 * Pointers in an event are good only while it is being handled. */
#pragma once

#include <sys/types.h>

#include "arch/arch.h"
#include "linux/mapping.h"
#include "runtime/reader/glimpser.h"

enum capture_registers {
    CAPTURE_NO_REGISTERS, /* the thread has no user side, as at the end of exit */
    CAPTURE_NATIVE,
    CAPTURE_32_BIT,
};

/* A thread at one moment. */
struct capture {
    enum capture_registers kind;
    struct registers registers;
    /* A copy from the stack pointer up, which may end early; or, if it can move, live memory. */
    struct memory stack;
    size_t stack_room; /* what the kernel would have copied if it could; 0 for other captures */
    uint16_t metric;
    uint64_t weight;    /* in the metric's unit: for `samples`, the periods for which it stands */
    enum ending if_cut; /* why the copy is no longer, if its maker knows; or ENDING_WHOLE */
    bool is_all_there;  /* what the copy lacks is not in the thread's memory either */
    bool wakes_reader;  /* an EVENT_HOLD is likely to follow */
    bool in_kernel;
    const uint64_t *kernel_addresses; /* the leaf first */
    size_t kernel_depth;
    struct glimpse_bytes glimpse; /* of its interpreters, if it was taken at that moment */
    bool is_native_only;          /* none can be had, and the user is told so */
};

enum hold_outcome {
    HOLD_NEEDLESS, /* the capture's own copy seemed enough */
    HOLD_SKIPPED,  /* to keep down what holds cost the thread */
    HOLD_UNPROVEN, /* it was tried, but nothing shows that the thread kept still */
    HOLD_VOUCHED,
};

/* What came of taking a thread's CPU right after a capture. The event's time is its end. */
struct hold {
    enum hold_outcome outcome;
    uint64_t sample_ns; /* the time of the capture */
    uint64_t began_ns;
    size_t size;          /* of the copy that was made or called for; 0 if that is not known */
    struct memory memory; /* if vouched for: the thread's, as it was at the capture */
    struct glimpse_bytes glimpse; /* likewise */
};

enum event_kind {
    EVENT_CAPTURE,
    EVENT_HOLD,
    EVENT_MAPPING,   /* of memory that is executable, or was made so */
    EVENT_UNMAPPING, /* of what has a mapping's start and end */
    EVENT_FORK,      /* a new thread or process */
    EVENT_EXEC,
    EVENT_RENAME,
    EVENT_EXIT,
    EVENT_SWITCH,           /* onto a CPU, or off it */
    EVENT_PROCESS_END,      /* all its threads have ended, with or without a notice */
    EVENT_NOTE,             /* for the profile; `name` is its text */
    EVENT_LOST_CAPTURES,    /* for want of room in the kernel's ring */
    EVENT_DROPPED_CAPTURES, /* by the sampler or the processor */
    EVENT_LOST_NOTICES,
    EVENT_THROTTLE,
    EVENT_ENTRY,         /* of the ledger */
    EVENT_ENTRY_CAPTURE, /* the stack of the entry whose number is its weight */
};

enum switch_direction { SWITCH_IN, SWITCH_TO_WAIT /* for a CPU */, SWITCH_TO_SLEEP };

struct event {
    enum event_kind kind;
    uint64_t time_ns; /* by clock_now_ns */
    pid_t pid, tid;
    union {
        struct capture capture;
        struct hold hold;
        struct mapping mapping;
        pid_t parent_tid;
        enum switch_direction direction;
        const char *name;
        uint64_t lost_count;
        struct {
            const uint8_t *bytes; /* a ledger_notice and what follows it, and then a zero */
            size_t size;
        } entry;
    };
};

struct event_handler {
    void (*handle)(void *context, struct event *event);
    void *context;
};
