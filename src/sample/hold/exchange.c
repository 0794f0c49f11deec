#include "sample/hold/exchange.h"

#include "base/clock.h"

enum { MOST_LENT = 32 << 20, MOST_SPARE = 16 << 20, SIZE_STEP = 64 << 10 };

void hold_exchange_init(struct hold_exchange *exchange)
{
    *exchange = (struct hold_exchange){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void hold_exchange_deinit(struct hold_exchange *exchange)
{
    VECTOR_EACH(report, &exchange->reports)
        hold_exchange_give_back(exchange, report);
    hold_exchange_shrink(exchange);
    vector_deinit(&exchange->reports);
    id_map_deinit(&exchange->subjects);
    id_map_deinit(&exchange->glimpses);
}

/* The caller holds the lock. */
static struct hold_subject *find_or_add(struct hold_exchange *exchange, pid_t tid)
{
    return id_map_intern(&exchange->subjects, tid, (struct hold_subject){tid});
}

struct hold_subject hold_exchange_subject(struct hold_exchange *exchange, pid_t tid)
{
    pthread_mutex_lock(&exchange->lock);
    struct hold_subject subject = *find_or_add(exchange, tid);
    pthread_mutex_unlock(&exchange->lock);
    return subject;
}

void hold_exchange_glimpses(struct hold_exchange *exchange, pid_t pid, struct glimpse_plan *plan)
{
    pthread_mutex_lock(&exchange->lock);
    const struct glimpse_plan *kept = id_map_find(&exchange->glimpses, pid);
    plan->count = kept ? kept->count : 0;
    for (size_t i = 0; i < plan->count; i++)
        plan->runtimes[i] = kept->runtimes[i];
    pthread_mutex_unlock(&exchange->lock);
}

size_t hold_exchange_borrow(struct hold_exchange *exchange, struct hold_copy *copy)
{
    size_t size = roundup(hold_copy_size(copy), SIZE_STEP);
    struct hold_copy spare = {0};
    pthread_mutex_lock(&exchange->lock);
    size_t backlog = exchange->lent_size;
    bool has_room = backlog < MOST_LENT;
    if (has_room && exchange->spares.count)
        spare = exchange->spares.items[--exchange->spares.count];
    exchange->spare_size -= spare.capacity;
    copy->capacity = has_room ? MAX(size, spare.capacity) : 0;
    exchange->lent_size += copy->capacity;
    pthread_mutex_unlock(&exchange->lock);
    copy->bytes =
        spare.capacity < copy->capacity ? xreallocarray(spare.bytes, size, 1) : spare.bytes;
    return backlog;
}

void hold_exchange_post(struct hold_exchange *exchange, struct hold_report *report,
                        const struct hold_subject *subject)
{
    pthread_mutex_lock(&exchange->lock);
    report->ended_ns = clock_now_ns();
    vector_push(&exchange->reports, *report);
    struct hold_subject *kept = find_or_add(exchange, subject->tid);
    struct hold_plan plan = kept->plan;
    *kept = *subject;
    kept->plan = plan;
    pthread_mutex_unlock(&exchange->lock);
}

void hold_exchange_set_plan(struct hold_exchange *exchange, pid_t tid, const struct hold_plan *plan)
{
    pthread_mutex_lock(&exchange->lock);
    if (plan)
        find_or_add(exchange, tid)->plan = *plan;
    else
        id_map_remove(&exchange->subjects, tid);
    pthread_mutex_unlock(&exchange->lock);
}

void hold_exchange_set_glimpses(struct hold_exchange *exchange, pid_t pid,
                                const struct glimpse_plan *plan)
{
    pthread_mutex_lock(&exchange->lock);
    if (plan)
        *id_map_intern(&exchange->glimpses, pid, *plan) = *plan;
    else
        id_map_remove(&exchange->glimpses, pid);
    pthread_mutex_unlock(&exchange->lock);
}

void hold_exchange_collect(struct hold_exchange *exchange, hold_reports *reports)
{
    pthread_mutex_lock(&exchange->lock);
    vector_append(reports, &exchange->reports);
    exchange->reports.count = 0;
    pthread_mutex_unlock(&exchange->lock);
}

void hold_exchange_give_back(struct hold_exchange *exchange, const struct hold_report *report)
{
    const struct hold_copy *copy = &report->copy;
    free((void *)report->glimpse.bytes);
    if (!copy->bytes)
        return;
    pthread_mutex_lock(&exchange->lock);
    bool is_kept = exchange->spare_size < MOST_SPARE;
    exchange->lent_size -= copy->capacity;
    if (is_kept) {
        exchange->spare_size += copy->capacity;
        vector_push(&exchange->spares, *copy);
    }
    pthread_mutex_unlock(&exchange->lock);
    if (!is_kept)
        free(copy->bytes);
}

void hold_exchange_shrink(struct hold_exchange *exchange)
{
    pthread_mutex_lock(&exchange->lock);
    VECTOR_EACH(spare, &exchange->spares)
        free(spare->bytes);
    vector_deinit(&exchange->spares);
    exchange->spare_size = 0;
    pthread_mutex_unlock(&exchange->lock);
}
