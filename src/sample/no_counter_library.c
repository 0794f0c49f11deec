/* Stands for counter_library.c in a build without libpfm4. */
#include "sample/counter_library.h"

#include <errno.h>

#include "base/optional.h"

struct error *counter_library_find(const char *name, struct counter *counter)
{
    (void)counter;
    struct error *error =
        error_wrap(optional_left_out(OPTIONAL_PFM), "'%s' is no common event", name);
    error->code = ENOENT;
    return error;
}

void counter_library_each_name(void (*offer)(void *context, const char *name), void *context)
{
    (void)offer;
    (void)context;
}
