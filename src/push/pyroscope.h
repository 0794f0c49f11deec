/* A Pyroscope server, through the Push method of its Connect API. Labels travel in the body, where
 * no character has a meaning. */
#pragma once

#include "base/vector.h"
#include "profile/profile.h"
#include "push/http.h"
#include "push/sender.h"

struct pyroscope_options {
    char *url;
    const char *token_path, *user, *tenant, *authorities_path; /* each may be NULL */
};

struct pyroscope_label {
    char *name, *value;
};

/* A zeroed one takes labels. */
struct pyroscope {
    VECTOR(struct pyroscope_label) labels;
    struct credentials credentials;
    struct http *http;
};

/* Replaces one of the same name. */
MUST_CHECK struct error *pyroscope_set_label(struct pyroscope *server, const char *name,
                                             const char *value);

/* Sends nothing yet. Takes the token out of the environment. */
MUST_CHECK struct error *pyroscope_open(struct pyroscope *server,
                                        const struct pyroscope_options *options);

void pyroscope_deinit(struct pyroscope *server);

/* Gives the sender the request for a loaded profile of CPU time, or several for a large one.
 * Changes the profile, and adds to its notes what the server is likely to lose. */
MUST_CHECK struct error *pyroscope_submit(const struct pyroscope *server, struct profile *profile,
                                          struct sender *sender);

/* As a sender's courier, with the server as its context. */
void pyroscope_send(void *context, const struct buffer *request, uint64_t timeout_ns,
                    struct receipt *receipt);
