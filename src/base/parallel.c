#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "base/memory.h"

enum { TASKS_AHEAD_PER_THREAD = 16 };

struct team {
    const struct parallel_job *job;
    pthread_mutex_t lock;
    pthread_cond_t progress;
    size_t started, collected;
    bool *is_done;
};

struct member {
    struct team *team;
    unsigned number;
    pthread_t thread;
};

/* Does one task, or waits until something changes. Called and returns with the lock held. */
static void work_or_wait(struct team *team, unsigned number)
{
    const struct parallel_job *job = team->job;
    size_t task = team->started;
    if (task == MIN(job->task_count, team->collected + job->threads * TASKS_AHEAD_PER_THREAD)) {
        pthread_cond_wait(&team->progress, &team->lock);
        return;
    }
    team->started++;
    pthread_mutex_unlock(&team->lock);
    job->work(job->context, task, number);
    pthread_mutex_lock(&team->lock);
    team->is_done[task] = true;
    pthread_cond_broadcast(&team->progress);
}

static void *help(void *argument)
{
    const struct member *member = argument;
    struct team *team = member->team;
    pthread_mutex_lock(&team->lock);
    while (team->started < team->job->task_count)
        work_or_wait(team, member->number);
    pthread_mutex_unlock(&team->lock);
    return NULL;
}

static void lead(struct team *team)
{
    const struct parallel_job *job = team->job;
    pthread_mutex_lock(&team->lock);
    while (team->collected < job->task_count) {
        if (!team->is_done[team->collected]) {
            work_or_wait(team, 0);
            continue;
        }
        size_t task = team->collected++;
        pthread_cond_broadcast(&team->progress);
        pthread_mutex_unlock(&team->lock);
        job->collect(job->context, task);
        pthread_mutex_lock(&team->lock);
    }
    pthread_mutex_unlock(&team->lock);
}

void parallel_run(const struct parallel_job *job)
{
    AUTO_FREE bool *is_done = xcalloc(job->task_count + 1, sizeof *is_done);
    AUTO_FREE struct member *members = xcalloc(job->threads, sizeof *members);
    struct team team = {job, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                        .is_done = is_done};
    unsigned count = 1;
    for (; count < MIN(job->threads, job->task_count); count++) {
        members[count] = (struct member){&team, count};
        if (pthread_create(&members[count].thread, NULL, help, &members[count]) != 0)
            break;
    }
    lead(&team);
    while (--count)
        pthread_join(members[count].thread, NULL);
}

unsigned parallel_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
