/* Which of the processes that are already running a recording is of. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

enum scope_kind { SCOPE_NONE, SCOPE_PROCESSES, SCOPE_CGROUP, SCOPE_MACHINE };

struct scope {
    enum scope_kind kind;
    VECTOR(pid_t) pids;  /* that the user named */
    bool omits_children; /* that those have already */
    char *cgroup;        /* its folder */
};

void scope_deinit(struct scope *scope);

/* Whether it is sampled on each CPU, and not in each thread. */
static inline bool scope_is_by_cpu(const struct scope *scope)
{
    return scope && scope->kind >= SCOPE_CGROUP;
}

/* The option that asks for it, for messages. */
const char *scope_option(const struct scope *scope);

/* Takes a cgroup's folder, or its name as /proc/PID/cgroup gives it. The root is the machine. */
MUST_CHECK struct error *scope_set_cgroup(struct scope *scope, const char *path);

/* Its processes at this moment. The list ends with a 0, and the caller frees it. */
pid_t *scope_list(const struct scope *scope);
