/* Stands in front of the functions that set a limit on resources. */
#include "agent/common/confinement.h"
#include "agent/common/real.h"

#define DEFINE_SETTER(name, has_pid)                                                               \
    EXPORTED int wrap_##name(long first, long second, long third, long fourth) __asm__(#name);     \
    int wrap_##name(long first, long second, long third, long fourth)                              \
    {                                                                                              \
        confinement_before_limit(has_pid, (long[]){first, second, third});                         \
        int result = REAL(name)(first, second, third, fourth);                                     \
        confinement_after_limit();                                                                 \
        return result;                                                                             \
    }

DEFINE_SETTER(prlimit, true)
DEFINE_SETTER(prlimit64, true)
DEFINE_SETTER(setrlimit, false)
DEFINE_SETTER(setrlimit64, false)
