/* The command line of `backstay push`. */
#pragma once

#include "push/pyroscope.h"
#include "record/session.h"

struct push_options {
    struct session_options session; /* without its functions */
    struct sender_options sender;   /* likewise */
    struct pyroscope server;        /* has its labels, and is not yet open */
    struct pyroscope_options access;
};

/* Exits if the command line is wrong. Blots out the credentials of a URL in it. */
void push_options_parse(struct push_options *options, int argc, char **argv);

void push_options_deinit(struct push_options *options);
