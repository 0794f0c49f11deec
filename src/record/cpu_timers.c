#include "record/cpu_timers.h"

#include <string.h>

#include "arch/host_traits.h"
#include "base/memory.h"
#include "binary/running_kernel.h"

static bool has_tickless_processors(void)
{
    AUTO_FCLOSE FILE *list = fopen("/sys/devices/system/cpu/nohz_full", "re");
    unsigned first;
    return list && fscanf(list, "%u", &first) == 1;
}

/* CONFIG_POSIX_CPU_TIMERS_TASK_WORK. Containers lack the kernel's configuration, but anyone may
 * read the names of its functions. */
static bool fires_on_return(void)
{
    AUTO_FCLOSE FILE *list = fopen(RUNNING_KERNEL_LIST, "re");
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; list && getline(&line, &room, list) > 0;)
        if (strstr(line, " posix_cpu_timers_work"))
            return true;
    return false;
}

bool cpu_timers_may_interrupt_calls(void)
{
    return (HOST_HAS_EXACT_USER_TIME || has_tickless_processors()) && !fires_on_return();
}
