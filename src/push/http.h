/* Posts to one URL, through libcurl. */
#pragma once

#include "base/buffer.h"
#include "push/credentials.h"

struct http;

struct http_reply {
    long status;             /* 0 if none came */
    bool was_sent;           /* at least the start of the request */
    bool is_page;            /* it is HTML */
    uint64_t retry_after_ns; /* or 0 */
    char text[512];          /* the start of its body, or why none came */
};

/* For the path under a base URL. A user and a password in that go to the credentials. No error
 * quotes the URL. Call it before starting threads. */
MUST_CHECK struct error *http_open(const char *base_url, const char *path,
                                   struct credentials *credentials, struct http **opened);

/* Accepts NULL. */
void http_close(struct http *http);

/* The scheme, the host and the port. */
const char *http_origin(const struct http *http);

/* For all requests. The value must be printable. */
void http_add_header(struct http *http, const char *name, const char *value);

/* Trusts the authorities in a PEM file instead of the system's. */
MUST_CHECK struct error *http_trust(struct http *http, const char *path);

/* Follows no redirection. */
void http_post(struct http *http, const struct buffer *body, uint64_t timeout_ns,
               struct http_reply *reply);
