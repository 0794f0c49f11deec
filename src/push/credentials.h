/* The secret by which a server knows us. No error from here quotes it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define CREDENTIALS_VARIABLE "BACKSTAY_PUSH_TOKEN"

/* Zeroed, there are none. */
struct credentials {
    char *user; /* with one, the token is a password */
    char *token;
};

void credentials_deinit(struct credentials *credentials);

/* Takes the token from the file, or if that is NULL from the environment, if it is there. Either
 * way the variable is then gone, also from what /proc shows. */
MUST_CHECK struct error *credentials_find_token(struct credentials *credentials, const char *path);

/* The value of an Authorization header, or NULL. The caller frees it. */
char *credentials_authorization(const struct credentials *credentials);

/* Whether a text, such as a server's answer, has even a part of the secret in it. */
bool credentials_show_in(const struct credentials *credentials, const char *text);
