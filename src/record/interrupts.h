/* The signals that ask a foreground job to end, such as Ctrl-C's.
 *
 * They are meant for the program, and the recording ends when it does. A terminal sends them to the
 * program itself; one that was sent to backstay is passed on. A program that carries on regardless
 * can be left running: two in quick succession end the recording without it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct interrupts {
    int fd; /* readable when one has come */
    int last_signal;
    uint64_t last_ns;
    uint64_t pass_on_ns; /* when to pass the last one on; UINT64_MAX for never */
    bool is_insistent;   /* two have come in quick succession */
};

/* From now on they no longer kill backstay. Call it before starting threads. */
MUST_CHECK struct error *interrupts_init(struct interrupts *interrupts);
void interrupts_deinit(struct interrupts *interrupts);

/* Takes those that have come, and returns whether there were any. */
bool interrupts_take(struct interrupts *interrupts);

/* Passes one on to the program if that is due. */
void interrupts_pass_on(struct interrupts *interrupts, pid_t program);
