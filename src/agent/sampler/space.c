#include "agent/sampler/space.h"

#include <sys/resource.h>
#include <sys/single_threaded.h>

#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/timer.h"

static rlim_t read_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool space_is_limited(void)
{
    return read_limit() != RLIM_INFINITY;
}

bool space_is_short(const struct mailbox *mailbox)
{
    return read_limit() < mailbox->least_space;
}

/* Memory that other threads may be using cannot be given back, nor a parent's after a vfork. */
static void review_limit(void)
{
    KEEP_ERRNO;
    if (!process_is_recorded() || process.pid != getpid() || !space_is_short(process.mailbox))
        return;
    if (!__libc_single_threaded) {
        post_notice(&(struct mail){MAIL_NOTE},
                    "a process with threads lowered its 'ulimit -v', of which the agent holds "
                    "much; if memory ran out, that may be why");
        return;
    }
    post_notice(&(struct mail){MAIL_NOTE}, "a process lowered its 'ulimit -v', so the agent left "
                                           "it; what it did and freed from then on is not seen");
    timer_stop();
    process_leave();
}

#define DEFINE_SETTER(name)                                                                        \
    EXPORTED int wrap_##name(long first, long second, long third, long fourth) __asm__(#name);     \
    int wrap_##name(long first, long second, long third, long fourth)                              \
    {                                                                                              \
        int result = REAL(name)(first, second, third, fourth);                                     \
        review_limit();                                                                            \
        return result;                                                                             \
    }

REAL_LIMIT_SETTERS(DEFINE_SETTER)
