#include "push/http.h"

#define CURL_DISABLE_TYPECHECK /* its macros would call the functions by name */
#include <curl/curl.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/optional.h"

#define SET(http, option, value) FROM_LIBRARY(curl_easy_setopt)((http)->handle, option, value)

enum { LONGEST_RETRY_AFTER_SECONDS = 300 };

struct http {
    CURL *handle;
    CURLU *url;
    struct curl_slist *headers;
    char *origin;
};

static void *library;

static struct error *load_library(void)
{
    TRY(optional_load(OPTIONAL_CURL, &library));
    if (FROM_LIBRARY(curl_global_init)(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return error_new("libcurl failed to start");
    return NULL;
}

/* NULL if it is absent or empty. The caller frees it. */
static char *url_part(const struct http *http, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    FROM_LIBRARY(curl_url_get)(http->url, part, &text, flags);
    char *copy = text && *text ? xstrdup(text) : NULL;
    FROM_LIBRARY(curl_free)(text);
    return copy;
}

/* An @ outside the credentials is the sign of a password with a bare / ? or # in it, part of which
 * would be taken for the host. */
static struct error *parse_url(struct http *http, const char *text)
{
    bool is_web = strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
    if (!is_web)
        return error_new("the URL must start with http:// or https://");
    const char *path = strchrnul(strstr(text, "//") + 2, '/');
    if (strpbrk(text, "?#") || strchr(path, '@'))
        return error_advise(
            error_new("the URL cannot have a query, a fragment, or an @ in its path"),
            "percent-encode such characters in a password");
    CURLUcode code = FROM_LIBRARY(curl_url_set)(http->url, CURLUPART_URL, text, 0);
    if (code != CURLUE_OK)
        return error_new("cannot use the URL: %s", FROM_LIBRARY(curl_url_strerror)(code));
    return NULL;
}

static void aim(struct http *http, const char *path)
{
    AUTO_FREE char *base = url_part(http, CURLUPART_PATH, 0);
    FROM_LIBRARY(curl_url_set)(http->url, CURLUPART_USER, NULL, 0);
    FROM_LIBRARY(curl_url_set)(http->url, CURLUPART_PASSWORD, NULL, 0);
    FROM_LIBRARY(curl_url_set)(http->url, CURLUPART_PATH, "/", 0);
    http->origin = memory_check(url_part(http, CURLUPART_URL, 0));
    http->origin[strlen(http->origin) - 1] = '\0';
    size_t length = base ? strlen(base) : 0;
    while (length && base[length - 1] == '/')
        length--;
    AUTO_FREE char *whole = xformat("%s%.*s%s", http->origin, (int)length, base ?: "", path);
    SET(http, CURLOPT_URL, whole);
}

static size_t take_body(const char *bytes, size_t size, size_t count, struct http_reply *reply)
{
    strncat(reply->text, bytes, MIN(size * count, sizeof reply->text - 1 - strlen(reply->text)));
    return size * count;
}

struct error *http_open(const char *base_url, const char *path, struct credentials *credentials,
                        struct http **opened)
{
    TRY(load_library());
    struct http *http = xcalloc(1, sizeof *http);
    http->handle = memory_check(FROM_LIBRARY(curl_easy_init)());
    http->url = memory_check(FROM_LIBRARY(curl_url)());
    struct error *error = parse_url(http, base_url);
    if (error) {
        http_close(http);
        return error;
    }
    credentials->token = url_part(http, CURLUPART_PASSWORD, CURLU_URLDECODE);
    credentials->user = url_part(http, CURLUPART_USER, CURLU_URLDECODE);
    aim(http, path);
    SET(http, CURLOPT_NOSIGNAL, 1L);
    SET(http, CURLOPT_WRITEFUNCTION, take_body);
    http_add_header(http, "Expect", "");
    *opened = http;
    return NULL;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    FROM_LIBRARY(curl_easy_cleanup)(http->handle);
    FROM_LIBRARY(curl_url_cleanup)(http->url);
    FROM_LIBRARY(curl_slist_free_all)(http->headers);
    free(http->origin);
    free(http);
}

const char *http_origin(const struct http *http)
{
    return http->origin;
}

void http_add_header(struct http *http, const char *name, const char *value)
{
    AUTO_FREE char *line = xformat("%s: %s", name, value);
    http->headers = memory_check(FROM_LIBRARY(curl_slist_append)(http->headers, line));
    SET(http, CURLOPT_HTTPHEADER, http->headers);
}

struct error *http_trust(struct http *http, const char *path)
{
    if (access(path, R_OK) != 0)
        return error_from_errno("cannot read %s", path);
    SET(http, CURLOPT_CAINFO, path);
    SET(http, CURLOPT_CAPATH, NULL);
    return NULL;
}

/* A status counts even if the rest of the answer is lost: the server has made up its mind. */
void http_post(struct http *http, const struct buffer *body, uint64_t timeout_ns,
               struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    SET(http, CURLOPT_POSTFIELDS, body->bytes);
    SET(http, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    SET(http, CURLOPT_TIMEOUT_MS, (long)(timeout_ns / MILLISECOND + 1));
    SET(http, CURLOPT_WRITEDATA, reply);
    CURLcode code = FROM_LIBRARY(curl_easy_perform)(http->handle);

    const char *type = NULL;
    curl_off_t seconds = 0;
    long sent_size = 0;
    FROM_LIBRARY(curl_easy_getinfo)(http->handle, CURLINFO_RESPONSE_CODE, &reply->status);
    FROM_LIBRARY(curl_easy_getinfo)(http->handle, CURLINFO_CONTENT_TYPE, &type);
    FROM_LIBRARY(curl_easy_getinfo)(http->handle, CURLINFO_RETRY_AFTER, &seconds);
    FROM_LIBRARY(curl_easy_getinfo)(http->handle, CURLINFO_REQUEST_SIZE, &sent_size);
    reply->was_sent = sent_size > 0;
    reply->is_page = type && strncasecmp(type, "text/html", 9) == 0;
    reply->retry_after_ns = MIN(MAX(seconds, 0), LONGEST_RETRY_AFTER_SECONDS) * SECOND;
    if (reply->status < 200) {
        reply->status = 0;
        snprintf(reply->text, sizeof reply->text, "%s", FROM_LIBRARY(curl_easy_strerror)(code));
    }
}
