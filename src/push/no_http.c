/* Stands for http.c in a build without libcurl. No connection opens, so the rest is never called.
 */
#include "push/http.h"

#include "base/optional.h"

struct error *http_open(const char *base_url, const char *path, struct credentials *credentials,
                        struct http **opened)
{
    (void)base_url, (void)path, (void)credentials, (void)opened;
    return optional_left_out(OPTIONAL_CURL);
}

void http_close(struct http *http)
{
    (void)http;
}

const char *http_origin(const struct http *http)
{
    (void)http;
    return "";
}

void http_add_header(struct http *http, const char *name, const char *value)
{
    (void)http, (void)name, (void)value;
}

struct error *http_trust(struct http *http, const char *path)
{
    (void)http, (void)path;
    return optional_left_out(OPTIONAL_CURL);
}

void http_post(struct http *http, const struct buffer *body, uint64_t timeout_ns,
               struct http_reply *reply)
{
    (void)http, (void)body, (void)timeout_ns;
    *reply = (struct http_reply){0};
}
