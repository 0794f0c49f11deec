#include "record/census.h"

#include <sys/pidfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "linux/vitals.h"

/* A look reads a few files of /proc. A process is looked at when it is sampled, and less often the
 * older it is, so that the last look is late in its life. */
enum { LOOKS_PER_AGE = 16 };
static const uint64_t least_look_gap_ns = 5 * MILLISECOND, most_look_gap_ns = 10 * SECOND;

/* Time for a parent to reap the process, and for an agent's last events to arrive. */
static const uint64_t afterlife_ns = SECOND;

/* No ID is given to two processes within this time. */
static const uint64_t shortest_reuse_ns = 100 * MILLISECOND;

struct census_entry {
    pid_t pid, parent;
    char name[TASK_NAME_SIZE];
    char *command, *title, *cgroup; /* each may be NULL */
    uint64_t start_ns, end_ns;      /* by the events' clock; the end is 0 until it has come */
    uint64_t met_ns, next_look_ns;
    uint64_t earlier_cpu_ns, cpu_ns, peak_bytes;
    bool is_end_exact; /* an agent cannot tell of it, so then it is only noticed later */
    bool is_kernel_thread, is_cpu_final, is_peak_final;
    bool has_escaped; /* into a set-user-ID program, which ends its events */
    int pidfd;        /* or -1 */
};

void census_init(struct census *census, struct log *log, bool has_cgroups, bool sees_exits)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    *census = (struct census){log, proc_is_ours(), has_cgroups, sees_exits,
                              MIN(files.rlim_cur / 4, INT32_MAX)};
    log->processes = &census->by_pid;
}

static void entry_deinit(struct census_entry *entry)
{
    free(entry->command);
    free(entry->title);
    free(entry->cgroup);
    close_indirect(&entry->pidfd);
}

void census_deinit(struct census *census)
{
    VECTOR_EACH(entry, &census->entries)
        entry_deinit(entry);
    id_map_deinit(&census->entries);
    map_deinit(&census->by_pid);
}

static void replace(char **text, char *fresh)
{
    free(*text);
    *text = fresh;
}

/* False if it is gone, also if a younger process has its ID by now. */
static bool find_vitals(const struct census *census, const struct census_entry *entry,
                        struct vitals *vitals)
{
    return census->may_look && vitals_read(entry->pid, vitals) &&
           clock_now_ns() < entry->met_ns + vitals->age_ns + shortest_reuse_ns;
}

/* Takes the line. */
static void learn_line(struct census_entry *entry, char *line)
{
    if (!entry->command) {
        entry->command = line;
    } else if (strcmp(line, entry->command) != 0) {
        replace(&entry->title, line);
    } else {
        free(line);
    }
}

/* Events come late, so /proc may already show the next program. Its name gives that away. Returns
 * whether the process is alive. */
static bool look(const struct census *census, struct census_entry *entry)
{
    if (!census->may_look)
        return false;
    bool has_ended = entry->pidfd >= 0 && vitals_has_ended(entry->pidfd);
    uint64_t cpu_ns;
    if (!vitals_cpu_ns(entry->pid, &cpu_ns))
        return false;
    uint64_t peak_bytes = vitals_peak_bytes(entry->pid), now_ns = clock_now_ns();
    AUTO_FREE char *line = vitals_command_line(entry->pid);
    AUTO_FREE char *cgroup = census->has_cgroups ? vitals_cgroup(entry->pid) : NULL;
    struct vitals vitals;
    if (!find_vitals(census, entry, &vitals))
        return false;
    entry->cpu_ns = cpu_ns - MIN(entry->earlier_cpu_ns, cpu_ns);
    entry->is_cpu_final = has_ended;
    entry->next_look_ns =
        now_ns + MIN(MAX(vitals.age_ns / LOOKS_PER_AGE, least_look_gap_ns), most_look_gap_ns);
    if (cgroup && !vitals.is_ending)
        replace(&entry->cgroup, xstrdup(cgroup));
    if (strcmp(vitals.name, entry->name) == 0) {
        entry->peak_bytes = MAX(entry->peak_bytes, peak_bytes);
        if (line)
            learn_line(entry, xstrdup(line));
    }
    return !vitals.is_ending;
}

static void write_entry(struct census *census, const struct census_entry *entry)
{
    uint64_t origin_ns = census->log->start_ns;
    bool has_ended = entry->end_ns && !entry->has_escaped;
    struct profile_process process = {
        .pid = entry->pid,
        .parent_pid = entry->parent,
        .name = entry->name,
        .command = entry->command ?: "",
        .title = entry->title ?: "",
        .cgroup = entry->cgroup ?: "",
        .start_ns = entry->start_ns - MIN(origin_ns, entry->start_ns),
        .end_ns = has_ended ? entry->end_ns - MIN(origin_ns, entry->end_ns) : 0,
        .cpu_ns = entry->cpu_ns,
        .peak_bytes = entry->peak_bytes,
        .exit_status = has_ended && entry->pidfd >= 0 ? vitals_exit_status(entry->pidfd) : -1,
        .has_start = entry->start_ns >= origin_ns,
        .has_end = has_ended && entry->is_end_exact,
        .is_cpu_final = entry->is_cpu_final,
        .is_peak_final = entry->is_peak_final,
        .is_kernel_thread = entry->is_kernel_thread,
    };
    uint32_t number = map_intern(&census->by_pid, entry->pid, census->written);
    census->written += number == census->written;
    profile_write_process(census->log->writer, number, &process);
}

static void retire(struct census *census, pid_t pid)
{
    struct census_entry *entry = id_map_find(&census->entries, pid);
    if (!entry)
        return;
    write_entry(census, entry);
    entry_deinit(entry);
    id_map_remove(&census->entries, pid);
    map_remove(&census->by_pid, pid);
}

/* The descriptor is opened first: if the process is still there afterwards, it is that one's. */
static struct census_entry *add(struct census *census, pid_t pid, uint64_t met_ns)
{
    struct census_entry entry = {pid, .met_ns = met_ns,
                                 .pidfd = census->may_look ? pidfd_open(pid, 0) : -1};
    struct vitals vitals = {0};
    bool is_there = entry.pidfd >= 0 && find_vitals(census, &entry, &vitals);
    if (!is_there || entry.pidfd > census->most_pidfd) {
        close_indirect(&entry.pidfd);
        entry.pidfd = -1;
    }
    entry.parent = is_there ? vitals.parent : 0;
    struct process **process = id_map_find(&census->log->target->tasks.processes, pid);
    if (process) {
        memcpy(entry.name, (*process)->name, sizeof entry.name);
        entry.is_kernel_thread = (*process)->is_kernel_thread;
    }
    return id_map_intern(&census->entries, pid, entry);
}

void census_adopt(struct census *census, pid_t pid)
{
    struct census_entry *entry = id_map_find(&census->entries, pid);
    if (entry && entry->end_ns)
        retire(census, pid);
    else if (entry)
        return;
    entry = add(census, pid, clock_now_ns());
    vitals_cpu_ns(pid, &entry->earlier_cpu_ns);
    look(census, entry);
    write_entry(census, entry);
}

/* A birth may be told twice, or after the process was adopted. */
static void take_birth(struct census *census, const struct event *notice)
{
    struct census_entry *entry = id_map_find(&census->entries, notice->pid);
    if (entry && !entry->end_ns && notice->time_ns < entry->met_ns + shortest_reuse_ns)
        return;
    retire(census, notice->pid);
    entry = add(census, notice->pid, notice->time_ns);
    entry->start_ns = notice->time_ns;
    const struct thread *forker = tasks_find(&census->log->target->tasks, notice->parent_tid);
    struct census_entry *parent =
        forker ? id_map_find(&census->entries, forker->process->pid) : NULL;
    if (parent) {
        if (notice->time_ns >= parent->next_look_ns) /* it may never be sampled */
            look(census, parent);
        entry->parent = parent->pid;
        entry->command = parent->command ? xstrdup(parent->command) : NULL;
        entry->cgroup = parent->cgroup ? xstrdup(parent->cgroup) : NULL;
    }
    write_entry(census, entry);
}

/* The first that is heard of a launched program is its exec. */
static void take_exec(struct census *census, const struct event *notice)
{
    struct census_entry *entry = id_map_find(&census->entries, notice->pid);
    if (!entry) {
        entry = add(census, notice->pid, notice->time_ns);
        entry->start_ns = notice->time_ns;
    }
    snprintf(entry->name, sizeof entry->name, "%s", notice->name);
    replace(&entry->command, NULL);
    replace(&entry->title, NULL);
    entry->end_ns = entry->peak_bytes = 0;
    entry->has_escaped = entry->is_kernel_thread = false;
    look(census, entry);
    write_entry(census, entry);
}

static void take_exit(struct census *census, struct census_entry *entry, const struct event *notice)
{
    if (entry->end_ns || tasks_is_alive(&census->log->target->tasks, entry->pid))
        return;
    entry->end_ns = notice->time_ns;
    entry->is_end_exact = census->sees_exits;
    entry->has_escaped = look(census, entry) && census->sees_exits;
}

void census_take(struct census *census, const struct event *event)
{
    struct census_entry *entry = id_map_find(&census->entries, event->pid);
    if (event->kind == EVENT_FORK && event->pid == event->tid) {
        take_birth(census, event);
    } else if (event->kind == EVENT_EXEC) {
        take_exec(census, event);
    } else if (!entry) {
        return;
    } else if (event->kind == EVENT_EXIT || event->kind == EVENT_PROCESS_END) {
        take_exit(census, entry, event);
    } else if (event->kind == EVENT_RENAME && event->pid == event->tid) {
        snprintf(entry->name, sizeof entry->name, "%s", event->name);
    } else if (event->kind == EVENT_CAPTURE ? event->time_ns >= entry->next_look_ns
                                            : event->kind == EVENT_MAPPING && !entry->command) {
        entry->next_look_ns = clock_now_ns() + least_look_gap_ns; /* if it is gone */
        look(census, entry);
    }
}

void census_review(struct census *census)
{
    uint64_t now_ns = clock_now_ns();
    for (size_t i = census->entries.count; i--;) {
        const struct census_entry *entry = &census->entries.items[i];
        if (entry->end_ns ? now_ns > entry->end_ns + afterlife_ns
                          : !id_map_find(&census->log->target->tasks.processes, entry->pid))
            retire(census, entry->pid);
    }
}

void census_write_all(struct census *census)
{
    VECTOR_EACH(entry, &census->entries)
        write_entry(census, entry);
}

void census_turn_over(struct census *census)
{
    map_deinit(&census->by_pid);
    census->written = 0;
    census_write_all(census);
}

/* Of one that runs on, the figures are final as far as the recording goes. */
void census_finish(struct census *census)
{
    VECTOR_EACH(entry, &census->entries) {
        if (look(census, entry) && !entry->end_ns) {
            entry->is_cpu_final = true;
            entry->is_peak_final = entry->peak_bytes;
        }
        write_entry(census, entry);
    }
}
