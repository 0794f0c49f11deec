/* Releases of glibc, as numbers: 35 for 2.35. Agents use this too, so it needs only libc. */
#pragma once

#include <string.h>

/* The agents need this one for _dl_find_object, and no later one, wherever they are built. */
enum { GLIBC_FIRST_FOR_AGENTS = 35 };

/* From a loader's answer to --version, which is among its bytes from 2.33 on; otherwise 0. The
 * versions of symbols would mislead, since vendors backport them. */
static inline unsigned glibc_release_in(const void *bytes, size_t size)
{
    static const char prefix[] = "release version 2.";
    const char *at = memmem(bytes, size, prefix, strlen(prefix)), *end = (const char *)bytes + size;
    if (!at)
        return 0;
    unsigned release = 0;
    for (at += strlen(prefix); at < end && *at >= '0' && *at <= '9'; at++)
        release = release * 10 + (*at - '0');
    return release;
}
