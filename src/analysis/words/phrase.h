/* Pieces of text for people to read. */
#pragma once

#include "base/error.h"
#include "base/string_pool.h"

/* The pool's copy of the text, made printable. */
const char *phrase_keep(struct string_pool *pool, const char *text);

/* Takes the error, and keeps its text likewise; "" for NULL. */
const char *phrase_keep_error(struct string_pool *pool, struct error *error);

/* Adds to a text, which starts as NULL and which the caller frees. The separator goes before all
 * but the first piece. */
PRINTF_LIKE(3) void phrase_add(char **text, const char *separator, const char *format, ...);

/* All of the pool's texts, in order. The caller frees it. */
char *phrase_join(const struct string_pool *texts, const char *separator);
