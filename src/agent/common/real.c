#include "agent/common/real.h"

#define FIND(name) real.name = dlsym(RTLD_NEXT, #name);

struct real real;

void real_find(void)
{
    REAL_FUNCTIONS(FIND)
    REAL_THREAD_STARTERS(FIND)
    REAL_LIMIT_SETTERS(FIND)
    REAL_HANDLER_SETTERS(FIND)
    REAL_MASKED_WAITS(FIND)
    real.clock_gettime = dlvsym(RTLD_NEXT, "clock_gettime", "GLIBC_2.17");
    real.is_found = true;
}

bool real_is_in_libc(const void *function)
{
    struct dl_find_object libc;
    return _dl_find_object(REAL(clock_gettime), &libc) == 0 && function >= libc.dlfo_map_start &&
           function < libc.dlfo_map_end;
}
