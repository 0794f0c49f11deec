/* Decompresses a gzip stream piece by piece, and refuses one that grows beyond reason. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

#define GZIP_MAGIC "\x1f\x8b"

struct gunzip;

struct gunzip *gunzip_create(void);

/* Accepts NULL. */
void gunzip_destroy(struct gunzip *gunzip);

/* Uses some of the packed bytes, and gives the number of bytes that it wrote, which may be 0. */
MUST_CHECK struct error *gunzip_step(struct gunzip *gunzip, struct cursor *packed, uint8_t *plain,
                                     size_t room, size_t *written);

/* Whether the stream may end here. */
bool gunzip_is_complete(const struct gunzip *gunzip);
