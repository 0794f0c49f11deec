#include "sample/counter_library.h"

#include <errno.h>
#include <perfmon/pfmlib.h>

/* The library has its own copy of the kernel's header, which clashes with the real one. */
#define __PERFMON_PERF_EVENT_H__ // NOLINT(bugprone-reserved-identifier)
#include <perfmon/pfmlib_perf_event.h>

#include "base/optional.h"

static void *library;

static bool load(void)
{
    error_free(optional_load(OPTIONAL_PFM, &library));
    return library && FROM_LIBRARY(pfm_initialize)() == PFM_SUCCESS;
}

static struct error *unknown(const char *name, const char *remark)
{
    struct error *error = error_new("there is no event '%s'%s", name, remark);
    error->code = ENOENT;
    return error;
}

struct error *counter_library_find(const char *name, struct counter *counter)
{
    if (!load())
        return unknown(name, " (install libpfm4 for the processor's own events)");
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t encoding = {.attr = &attr, .size = sizeof encoding};
    int outcome = FROM_LIBRARY(pfm_get_os_event_encoding)(name, PFM_PLM0 | PFM_PLM3,
                                                          PFM_OS_PERF_EVENT, &encoding);
    if (outcome == PFM_ERR_NOTFOUND)
        return unknown(name, "");
    if (outcome != PFM_SUCCESS)
        return error_new("cannot read the event '%s': %s", name,
                         FROM_LIBRARY(pfm_strerror)(outcome));
    *counter = (struct counter){
        .type = attr.type,
        .config = attr.config,
        .config1 = attr.config1,
        .config2 = attr.config2,
        .skips_user = attr.exclude_user,
        .skips_kernel = attr.exclude_kernel,
    };
    return NULL;
}

void counter_library_each_name(void (*offer)(void *context, const char *name), void *context)
{
    if (!load())
        return;
    for (pfm_pmu_t number = PFM_PMU_NONE; number < PFM_PMU_MAX; number++) {
        pfm_pmu_info_t unit = {.size = sizeof unit};
        if (FROM_LIBRARY(pfm_get_pmu_info)(number, &unit) != PFM_SUCCESS || !unit.is_present)
            continue;
        for (int i = unit.first_event; i >= 0; i = FROM_LIBRARY(pfm_get_event_next)(i)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (FROM_LIBRARY(pfm_get_event_info)(i, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
                offer(context, event.name);
        }
    }
}
