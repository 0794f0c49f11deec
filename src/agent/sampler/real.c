#include "agent/sampler/real.h"

#define FIND(name) real.name = dlsym(RTLD_NEXT, #name);

struct real real;

void real_find(void)
{
    REAL_FUNCTIONS(FIND)
    REAL_THREAD_STARTERS(FIND)
    REAL_LIMIT_SETTERS(FIND)
    real.is_found = true;
}
