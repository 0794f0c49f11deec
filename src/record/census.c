#include "record/census.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/pidfd.h"
#include "linux/proc.h"
#include "linux/vitals.h"

/* A process is read when it is sampled, and less often the older it is. A glance gets its CPU time
 * and its size, and is frequent so that the last is late in its life. A look also gets what seldom
 * changes, and costs four times as much. */
enum { GLANCES_PER_AGE = 4, AGES_PER_LOOK = 4 };
static const uint64_t least_gap_ns = 5 * MILLISECOND, most_gap_ns = 10 * SECOND;

/* A program that does less before its exec, and is gone sooner, only starts the next one. */
static const uint64_t least_own_work_ns = 5 * MILLISECOND, least_own_life_ns = SECOND;

/* Time for a parent to reap the process, and for an agent's last events to arrive. */
static const uint64_t afterlife_ns = SECOND;

/* No ID is given to two processes within this time. */
static const uint64_t shortest_reuse_ns = 100 * MILLISECOND;

struct census_entry {
    pid_t pid, parent;
    char name[TASK_NAME_SIZE];
    char *command, *title, *cgroup; /* each may be NULL */
    uint64_t command_ns, title_ns;  /* when those were read */
    uint64_t start_ns, end_ns;      /* by the events' clock; the end is 0 until it has come */
    uint64_t met_ns, glanced_ns, next_glance_ns, next_look_ns;
    uint64_t earlier_cpu_ns, cpu_ns, peak_bytes;
    /* The latest readings that are known to be from before any further exec: */
    uint64_t sure_cpu_ns, sure_peak_bytes;
    uint64_t capture_count;
    bool is_sequel; /* of an earlier program, whose CPU time cannot be told exactly from its own */
    bool is_end_exact; /* an agent cannot tell of it, so then it is only noticed later */
    bool is_kernel_thread, is_cpu_final, is_peak_final;
    bool has_escaped; /* into a set-user-ID program, which ends its events */
    int pidfd;        /* or -1 */
};

void census_init(struct census *census, struct log *log, struct census_options options)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    *census = (struct census){log, options, proc_is_ours(), MIN(files.rlim_cur / 4, INT32_MAX)};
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
static bool find_task(const struct census *census, const struct census_entry *entry,
                      struct proc_task *task)
{
    return census->may_look && proc_read_task(entry->pid, 0, task) &&
           clock_now_ns() < entry->met_ns + task->age_ns + shortest_reuse_ns;
}

/* Takes the line. */
static void learn_line(struct census_entry *entry, char *line)
{
    if (!entry->command) {
        entry->command = line;
        entry->command_ns = clock_now_ns();
    } else if (strcmp(line, entry->command) != 0) {
        replace(&entry->title, line);
        entry->title_ns = clock_now_ns();
    } else {
        free(line);
    }
}

static uint64_t after_gap(uint64_t gap_ns)
{
    return clock_now_ns() + MIN(MAX(gap_ns, least_gap_ns), most_gap_ns);
}

/* Events come late, so /proc may already show the next program. Its name gives that away,
 * or else start_sequel goes by the time of the reading. */
static bool is_same_program(const struct census_entry *entry, const struct proc_task *task)
{
    return strcmp(task->name, entry->name) == 0;
}

/* Of its row, which may be far less than that of the process. */
static uint64_t age_ns(const struct census_entry *entry, const struct proc_task *task)
{
    return entry->is_sequel ? clock_now_ns() - entry->start_ns : task->age_ns;
}

/* Returns whether the process is there, and so was for whatever was read just before. */
static bool glance(const struct census *census, struct census_entry *entry, struct proc_task *task)
{
    uint64_t cpu_ns;
    if (!vitals_cpu_ns(entry->pid, &cpu_ns) || !find_task(census, entry, task))
        return false;
    entry->glanced_ns = clock_now_ns();
    entry->next_glance_ns = after_gap(age_ns(entry, task) / GLANCES_PER_AGE);
    entry->cpu_ns = cpu_ns - MIN(entry->earlier_cpu_ns, cpu_ns);
    if (is_same_program(entry, task))
        entry->peak_bytes = MAX(entry->peak_bytes, task->resident_bytes);
    return true;
}

/* Returns whether the process is alive. */
static bool look(const struct census *census, struct census_entry *entry)
{
    if (!census->may_look || !vitals_cpu_ns(entry->pid, &(uint64_t){0}))
        return false;
    bool has_ended = entry->pidfd >= 0 && vitals_has_ended(entry->pidfd);
    uint64_t peak_bytes = has_ended ? 0 : vitals_peak_bytes(entry->pid);
    AUTO_FREE char *line = has_ended ? NULL : vitals_command_line(entry->pid);
    AUTO_FREE char *cgroup = census->options.has_cgroups ? vitals_cgroup(entry->pid) : NULL;
    struct proc_task task;
    if (!glance(census, entry, &task))
        return false;
    entry->is_cpu_final = has_ended;
    entry->next_look_ns = after_gap(age_ns(entry, &task) * AGES_PER_LOOK);
    if (cgroup && !task.is_ending)
        replace(&entry->cgroup, xstrdup(cgroup));
    if (is_same_program(entry, &task)) {
        entry->peak_bytes = MAX(entry->peak_bytes, peak_bytes);
        if (line)
            learn_line(entry, xstrdup(line));
    }
    return !task.is_ending;
}

/* For a process that was active at that time. It may be gone, and then is not tried again at once.
 */
static void read_if_due(const struct census *census, struct census_entry *entry, uint64_t time_ns)
{
    if (time_ns < MIN(entry->next_glance_ns, entry->next_look_ns))
        return;
    entry->next_glance_ns = after_gap(0);
    if (time_ns < entry->next_look_ns) {
        glance(census, entry, &(struct proc_task){0});
        return;
    }
    entry->next_look_ns = entry->next_glance_ns;
    look(census, entry);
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
        .is_cpu_final = entry->is_cpu_final && !entry->is_sequel,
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
                                 .pidfd = census->may_look ? pidfd_of(pid) : -1};
    struct proc_task task = {0};
    bool is_there = entry.pidfd >= 0 && find_task(census, &entry, &task);
    if (!is_there || entry.pidfd > census->most_pidfd) {
        close_indirect(&entry.pidfd);
        entry.pidfd = -1;
    }
    entry.parent = is_there ? task.parent : 0;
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
        read_if_due(census, parent, notice->time_ns); /* it may never be sampled */
        entry->parent = parent->pid;
        entry->command = parent->command ? xstrdup(parent->command) : NULL;
        entry->cgroup = parent->cgroup ? xstrdup(parent->cgroup) : NULL;
    }
    write_entry(census, entry);
}

static bool has_own_costs(const struct census *census, const struct census_entry *entry,
                          uint64_t exec_ns)
{
    return entry->capture_count * census->options.period_ns >= least_own_work_ns ||
           exec_ns > MAX(entry->start_ns, entry->met_ns) + least_own_life_ns;
}

/* Ends the row of the program that calls exec. The kernel's clock cannot be read for that moment,
 * so the time between the readings around it goes to neither row. */
static void start_sequel(struct census *census, struct census_entry *entry, uint64_t exec_ns)
{
    struct census_entry earlier = *entry;
    earlier.cpu_ns = entry->sure_cpu_ns;
    earlier.peak_bytes = entry->sure_peak_bytes;
    earlier.command = entry->command_ns < exec_ns ? entry->command : NULL;
    earlier.title = entry->title_ns < exec_ns ? entry->title : NULL;
    earlier.end_ns = exec_ns;
    earlier.is_end_exact = true;
    earlier.has_escaped = earlier.is_cpu_final = false;
    earlier.pidfd = -1;
    write_entry(census, &earlier);
    map_remove(&census->by_pid, entry->pid);
    entry->start_ns = exec_ns;
    entry->cpu_ns = entry->sure_cpu_ns = entry->capture_count = 0;
    entry->is_sequel = true;
    vitals_cpu_ns(entry->pid, &entry->earlier_cpu_ns);
}

/* The first that is heard of a launched program is its exec. */
static void take_exec(struct census *census, const struct event *notice)
{
    struct census_entry *entry = id_map_find(&census->entries, notice->pid);
    if (!entry) {
        entry = add(census, notice->pid, notice->time_ns);
        entry->start_ns = notice->time_ns;
    } else if (has_own_costs(census, entry, notice->time_ns)) {
        start_sequel(census, entry, notice->time_ns);
    }
    snprintf(entry->name, sizeof entry->name, "%s", notice->name);
    replace(&entry->command, NULL);
    replace(&entry->title, NULL);
    entry->end_ns = entry->peak_bytes = entry->sure_peak_bytes = 0;
    entry->has_escaped = entry->is_kernel_thread = false;
    look(census, entry);
    entry->next_look_ns = after_gap(0); /* the process may be old, but its program is new */
    write_entry(census, entry);
}

static void take_exit(struct census *census, struct census_entry *entry, const struct event *notice)
{
    if (entry->end_ns || tasks_is_alive(&census->log->target->tasks, entry->pid))
        return;
    entry->end_ns = notice->time_ns;
    entry->is_end_exact = census->options.sees_exits;
    entry->has_escaped = look(census, entry) && census->options.sees_exits;
}

void census_take(struct census *census, const struct event *event)
{
    struct census_entry *entry = id_map_find(&census->entries, event->pid);
    if (entry && event->time_ns >= entry->glanced_ns) {
        entry->sure_cpu_ns = entry->cpu_ns;
        entry->sure_peak_bytes = entry->peak_bytes;
    }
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
    } else if (event->kind == EVENT_CAPTURE) {
        entry->capture_count++;
        read_if_due(census, entry, event->time_ns);
    } else if (event->kind == EVENT_MAPPING && !entry->command) {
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
