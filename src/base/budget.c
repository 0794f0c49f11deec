#include "base/budget.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/memory.h"

/* The fields of /proc/self/statm that the limits apply to. */
enum usage { USAGE_MAPPED = 0, USAGE_DATA = 5 };

/* 0 if it is not known. */
static uint64_t bytes_in_use(enum usage usage)
{
    char line[256], *at = line;
    AUTO_FCLOSE FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(line, sizeof line, file))
        return 0;
    uint64_t pages = 0;
    for (unsigned field = 0; field <= usage; field++)
        pages = strtoull(at, &at, 10);
    return pages * getpagesize();
}

static void fit_into(struct budget *budget, int resource, enum usage usage, const char *source)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return;
    uint64_t used = bytes_in_use(usage), left = (limit.rlim_cur - MIN(used, limit.rlim_cur)) / 2;
    if (left < budget->left)
        *budget = (struct budget){left, .limit = limit.rlim_cur, .source = source};
}

struct budget budget_of_process(void)
{
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
    struct budget budget = {installed, .limit = installed, .source = "this machine has"};
    fit_into(&budget, RLIMIT_AS, USAGE_MAPPED, "'ulimit -v' allows");
    fit_into(&budget, RLIMIT_DATA, USAGE_DATA, "'ulimit -d' allows");
    return budget;
}

struct error *budget_check(const struct budget *budget)
{
    if (!budget->is_overdrawn)
        return NULL;
    return error_new("it holds too much for the %" PRIu64 " MiB of memory that %s",
                     budget->limit >> 20, budget->source);
}

struct error *budget_afford(uint64_t bytes)
{
    enum { TRIFLE = 16 << 20 }; /* not worth the system calls */
    if (bytes <= TRIFLE)
        return NULL;
    struct budget budget = budget_of_process();
    budget_spend(&budget, bytes);
    return budget_check(&budget);
}
