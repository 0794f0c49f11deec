#include "repair/batch.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "base/clock.h"
#include "base/parallel.h"

enum { LARGE_CODE_SIZE = 256 << 10 };

#define PROGRESS_PERIOD_NS (100 * MILLISECOND)

struct job {
    struct check_result result;
    _Atomic double progress;
    sem_t done;
};

struct batch {
    const struct member_list *list;
    bool lists_undecided;
    struct job *jobs;
    atomic_size_t next_job;
    pthread_mutex_t all_cores; /* held by whoever checks a large file */
};

static bool is_large(const struct code *code)
{
    uint64_t size = 0;
    VECTOR_EACH(text, &code->text)
        size += text->end - text->start;
    return size >= LARGE_CODE_SIZE;
}

static void run_job(struct batch *batch, const struct member *member, struct job *job)
{
    AUTO(code_file_deinit) struct code_file input;
    job->result.file = member->name;
    job->result.error = code_file_open(&input, member);
    if (job->result.error)
        return;
    bool takes_all_cores = is_large(&input.code);
    struct check_options options = {batch->lists_undecided, !takes_all_cores, &job->progress};
    if (takes_all_cores)
        pthread_mutex_lock(&batch->all_cores);
    check_file(&input, &options, &job->result);
    if (takes_all_cores)
        pthread_mutex_unlock(&batch->all_cores);
}

static void *work(void *context)
{
    struct batch *batch = context;
    for (size_t i; (i = batch->next_job++) < batch->list->members.count;) {
        run_job(batch, &batch->list->members.items[i], &batch->jobs[i]);
        sem_post(&batch->jobs[i].done);
    }
    return NULL;
}

static void deliver(struct batch *batch, const struct batch_listener *listener)
{
    struct timespec due = clock_timespec(clock_now_ns() + PROGRESS_PERIOD_NS);
    for (size_t i = 0; i < batch->list->members.count; i++) {
        struct job *job = &batch->jobs[i];
        while (sem_clockwait(&job->done, CLOCK_MONOTONIC, &due) != 0) {
            listener->progress(listener->context, i, job->progress);
            due = clock_timespec(clock_now_ns() + PROGRESS_PERIOD_NS);
        }
        listener->result(listener->context, &job->result);
        check_result_deinit(&job->result);
    }
}

struct error *batch_check(const struct member_list *list, bool lists_undecided,
                          const struct batch_listener *listener)
{
    AUTO_FREE struct job *jobs = xcalloc(list->members.count + 1, sizeof *jobs);
    struct batch batch = {list, lists_undecided, jobs, .all_cores = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < list->members.count; i++)
        sem_init(&jobs[i].done, 0, 0);
    elf_version(EV_CURRENT); /* sets a global, before any thread would */

    AUTO_VECTOR(pthread_t) workers = {0};
    size_t wanted = MIN(parallel_processors(), list->members.count);
    for (pthread_t worker;
         workers.count < wanted && (errno = pthread_create(&worker, NULL, work, &batch)) == 0;)
        vector_push(&workers, worker);
    if (wanted && !workers.count)
        return error_from_errno("cannot start a thread");
    deliver(&batch, listener);
    VECTOR_EACH(worker, &workers)
        pthread_join(*worker, NULL);
    return NULL;
}
