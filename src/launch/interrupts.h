/* The signals that people send to a foreground job, such as Ctrl-C's.
 *
 * They are meant for the program, and the recording ends when it does. The program gets each one
 * once: a signal that only backstay got is passed on, and one for the whole process group is not.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct interrupts {
    int fd;        /* readable when one has come */
    pid_t witness; /* an idle process in our group, which gets only what the whole group does */
    sigset_t taken;
    uint64_t pass_on_ns; /* when to pass those on; UINT64_MAX if there are none */

    int last_signal; /* of those that ask for an end */
    uint64_t last_ns;
    bool is_insistent; /* kill has asked twice in quick succession: leave the program running */
};

/* From now on they no longer kill backstay. Call it before starting threads. */
MUST_CHECK struct error *interrupts_init(struct interrupts *interrupts);
void interrupts_deinit(struct interrupts *interrupts);

/* Takes those that have come, and returns whether one asks for an end. */
bool interrupts_take(struct interrupts *interrupts);

/* Passes them on to the program if that is due. */
void interrupts_pass_on(struct interrupts *interrupts, pid_t program);
