#include "push/credentials.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

enum { LONGEST_TOKEN = 16 << 10, TELLING_LENGTH = 6 };

void credentials_deinit(struct credentials *credentials)
{
    free(credentials->user);
    free(credentials->token);
}

static struct error *take_token(struct credentials *credentials, const char *text, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const char *end = text + size;
    if (size > LONGEST_TOKEN)
        return error_new("it is longer than %d KB", LONGEST_TOKEN >> 10);
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    while (text < end && isspace((uint8_t)*text))
        text++;
    while (text < end && isspace((uint8_t)end[-1]))
        end--;
    if (text == end)
        return error_new("it is empty");
    for (const char *at = text; at < end; at++)
        if (!isprint((uint8_t)*at))
            return error_new("it must be one line of printable ASCII");
    if (credentials->token)
        return error_new("the URL has a password already");
    credentials->token = memory_check(strndup(text, end - text));
    return NULL;
}

static struct error *read_token(struct credentials *credentials, const char *path)
{
    AUTO_FREE char *text = xcalloc(LONGEST_TOKEN + 2, 1);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, LONGEST_TOKEN + 1, file) : 0;
    if (!file || ferror(file)) /* what was given as its name may be the token itself */
        return error_from_errno("cannot read the token file");
    return error_wrap(take_token(credentials, text, size), "cannot use the token in %s", path);
}

struct error *credentials_find_token(struct credentials *credentials, const char *path)
{
    char *variable = getenv(CREDENTIALS_VARIABLE);
    AUTO_FREE char *value = xstrdup(variable ?: "");
    if (variable)
        explicit_bzero(variable, strlen(variable));
    unsetenv(CREDENTIALS_VARIABLE);
    if (path)
        return read_token(credentials, path);
    return *value ? error_wrap(take_token(credentials, value, strlen(value)),
                               "cannot use " CREDENTIALS_VARIABLE)
                  : NULL;
}

static char *base64(const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    struct buffer encoded = {0};
    for (size_t at = 0, size = strlen(text); at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? (uint8_t)text[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            buffer_integer(&encoded, at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', 1);
    }
    buffer_string(&encoded, "");
    return (char *)encoded.bytes;
}

char *credentials_authorization(const struct credentials *credentials)
{
    if (!credentials->user)
        return credentials->token ? xformat("Bearer %s", credentials->token) : NULL;
    AUTO_FREE char *pair = xformat("%s:%s", credentials->user, credentials->token ?: "");
    AUTO_FREE char *encoded = base64(pair);
    return xformat("Basic %s", encoded);
}

static bool shares_a_piece(const char *text, const char *secret)
{
    size_t length = strlen(secret), piece = MIN(length, TELLING_LENGTH);
    for (size_t at = 0; length && at + piece <= length; at++)
        if (memmem(text, strlen(text), secret + at, piece))
            return true;
    return false;
}

/* A user name without a password is the secret. */
bool credentials_show_in(const struct credentials *credentials, const char *text)
{
    AUTO_FREE char *authorization = credentials_authorization(credentials);
    return authorization && (shares_a_piece(text, strchr(authorization, ' ') + 1) ||
                             shares_a_piece(text, credentials->token ?: credentials->user));
}
