#include "linux/scope.h"

#include <fts.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include "base/search.h"
#include "linux/proc.h"

typedef VECTOR(pid_t) pid_list;

void scope_deinit(struct scope *scope)
{
    vector_deinit(&scope->pids);
    free(scope->cgroup);
}

const char *scope_option(const struct scope *scope)
{
    return scope->kind == SCOPE_PROCESSES ? "-p" : scope->cgroup ? "--cgroup" : "--all";
}

static bool has_file(const char *folder, const char *name)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

static bool is_cgroup(const char *folder)
{
    struct statfs status;
    return statfs(folder, &status) == 0 && has_file(folder, "cgroup.procs") &&
           (status.f_type == CGROUP2_SUPER_MAGIC || status.f_type == CGROUP_SUPER_MAGIC);
}

/* Each version has a file that tells the root from the rest. */
static bool is_root_cgroup(const char *folder)
{
    return has_file(folder, "release_agent") ||
           (has_file(folder, "cgroup.controllers") && !has_file(folder, "cgroup.type"));
}

struct error *scope_set_cgroup(struct scope *scope, const char *path)
{
    static const char *const mounts[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/perf_event/",
                                         "/sys/fs/cgroup/unified/"};
    for (size_t i = 0; *path && i < COUNT_OF(mounts); i++) {
        AUTO_FREE char *folder = xformat("%s%s", mounts[i], path);
        if (is_cgroup(folder) && (scope->cgroup = realpath(folder, NULL))) {
            scope->kind = is_root_cgroup(folder) ? SCOPE_MACHINE : SCOPE_CGROUP;
            return NULL;
        }
    }
    return error_advise(error_new("there is no cgroup '%s'", path),
                        "'cat /proc/PID/cgroup' shows that of a process");
}

static void list_machine(pid_list *pids)
{
    AUTO(globfree) glob_t folders = {0};
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        vector_push(pids, strtol(folders.gl_pathv[i] + strlen("/proc/"), NULL, 10));
}

/* A process of another PID namespace is listed as 0. */
static void list_members(const char *folder, pid_list *pids)
{
    AUTO_FREE char *path = xformat("%s/cgroup.procs", folder);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    for (pid_t pid; file && fscanf(file, "%d", &pid) == 1;)
        if (pid)
            vector_push(pids, pid);
}

static void list_cgroup(char *folder, pid_list *pids)
{
    FTS *walk = fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (const FTSENT *entry; (entry = fts_read(memory_check(walk)));)
        if (entry->fts_info == FTS_D)
            list_members(entry->fts_path, pids);
    fts_close(walk);
}

struct kinship {
    uint64_t parent;
    pid_t child;
};

static int compare_parents(const void *a, const void *b)
{
    return COMPARE(((const struct kinship *)a)->parent, ((const struct kinship *)b)->parent);
}

/* backstay may be among them, as when it is given its own shell, and is left out. */
static void add_descendants(pid_list *pids)
{
    AUTO_FREE pid_list everyone = {0};
    list_machine(&everyone);
    AUTO(map_deinit) struct map named = {0};
    VECTOR_EACH(pid, pids)
        map_set(&named, *pid, true);
    AUTO_VECTOR(struct kinship) kin = {0};
    struct proc_task task;
    VECTOR_EACH(pid, &everyone)
        if (*pid != getpid() && map_get(&named, *pid) == MAP_ABSENT &&
            proc_read_task(*pid, 0, &task))
            vector_push(&kin, (struct kinship){task.parent, *pid});
    vector_sort(&kin, compare_parents);
    for (size_t i = 0; kin.count && i < pids->count; i++) {
        uint64_t parent = pids->items[i];
        size_t end = count_at_most(kin.items, kin.count, parent, parent);
        for (; end && kin.items[end - 1].parent == parent; end--)
            vector_push(pids, kin.items[end - 1].child);
    }
}

pid_t *scope_list(const struct scope *scope)
{
    pid_list pids = {0};
    vector_append(&pids, &scope->pids);
    if (scope->kind == SCOPE_MACHINE)
        list_machine(&pids);
    else if (scope->kind == SCOPE_CGROUP)
        list_cgroup(scope->cgroup, &pids);
    else if (!scope->omits_children)
        add_descendants(&pids);
    vector_push(&pids, 0);
    return pids.items;
}
