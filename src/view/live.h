/* Shows a recording while it is made. */
#pragma once

#include "analysis/code/originals.h"
#include "analysis/select/filter.h"
#include "view/job.h"

struct live_options {
    /* Runs in the job's process, and sends its profiles with feed_send until that fails. */
    int (*record)(void *context, int socket);
    void *context;
    bool starts_program; /* so the job cannot be ended without harm */
    uint64_t window_ns;
    const char *save_path; /* to offer */
    const struct filter *filter;
    const struct originals_options *originals;
    void (*tell)(const char *text); /* the user, once the screen has been given back */
};

/* Returns when the user has quit and the job has ended, with its output on the terminal. */
MUST_CHECK struct error *live_run(const struct live_options *options, struct job *job);
