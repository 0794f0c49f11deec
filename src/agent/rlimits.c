/* Stands in front of the functions that set a limit on resources. */
#include "agent/real.h"
#include "agent/retreat.h"

#define DEFINE_SETTER(name)                                                                        \
    EXPORTED int wrap_##name(long first, long second, long third, long fourth) __asm__(#name);     \
    int wrap_##name(long first, long second, long third, long fourth)                              \
    {                                                                                              \
        int result = REAL(name)(first, second, third, fourth);                                     \
        retreat_review_limits();                                                                   \
        return result;                                                                             \
    }

REAL_LIMIT_SETTERS(DEFINE_SETTER)
