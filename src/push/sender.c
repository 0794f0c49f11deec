#include "push/sender.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"

static const uint64_t first_backoff_ns = 250 * MILLISECOND, longest_backoff_ns = 30 * SECOND;
/* A request that has failed for this long may be at fault itself, and is set aside. */
static const uint64_t longest_holdup_ns = SECOND;
static const uint64_t longest_wait_ns = 3600 * SECOND;
static const uint64_t reminder_interval_ns = 300 * SECOND;

struct parcel {
    TAILQ_ENTRY(parcel) neighbours;
    uint64_t added_ns;
    uint64_t first_sent_ns, last_sent_ns; /* 0 until it has reached the server */
    uint64_t not_before_ns;               /* as the server has asked; or 0 */
    size_t size;
    uint8_t bytes[];
};

/* When the next attempt may be made. */
struct pace {
    uint64_t backoff_ns, retry_ns;
    uint64_t not_before_ns; /* as the server has asked, once it has put off two in a row */
    uint64_t put_off_ns;    /* `added_ns` of the last that it put off; 0 after a success */
};

struct sender {
    struct sender_options options;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    TAILQ_HEAD(, parcel) spool; /* the oldest first; without the one that is on its way */
    size_t spool_size, spool_count;
    uint64_t counts[FATES];
    struct pace pace;       /* for all requests */
    struct pace aside_pace; /* for those set aside, whose failures delay no others */
    uint64_t end_ns;        /* UINT64_MAX until no more will come */

    enum outcome told; /* the last outcome that the user heard of */
    uint64_t told_ns;
};

struct sender *sender_create(const struct sender_options *options)
{
    struct sender *sender = xmalloc(sizeof *sender);
    *sender = (struct sender){*options, .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER, .end_ns = UINT64_MAX};
    TAILQ_INIT(&sender->spool);
    return sender;
}

static struct parcel *take(struct sender *sender, struct parcel *parcel)
{
    TAILQ_REMOVE(&sender->spool, parcel, neighbours);
    sender->spool_size -= parcel->size;
    sender->spool_count--;
    return parcel;
}

static struct parcel *take_oldest(struct sender *sender)
{
    return take(sender, TAILQ_FIRST(&sender->spool));
}

static bool is_aside(const struct parcel *parcel, uint64_t now_ns)
{
    return parcel->not_before_ns ||
           (parcel->first_sent_ns && now_ns - parcel->first_sent_ns >= longest_holdup_ns);
}

static uint64_t turn_ns(const struct parcel *parcel)
{
    return MAX(parcel->last_sent_ns, parcel->not_before_ns);
}

/* The oldest that is not set aside. If all are, they take turns. NULL if the spool is empty. */
static struct parcel *choose(const struct sender *sender, uint64_t now_ns)
{
    struct parcel *parcel, *chosen = NULL;
    TAILQ_FOREACH(parcel, &sender->spool, neighbours)
    {
        if (!is_aside(parcel, now_ns))
            return parcel;
        if (!chosen || turn_ns(parcel) < turn_ns(chosen))
            chosen = parcel;
    }
    return chosen;
}

static void settle(struct sender *sender, struct parcel *parcel, enum fate fate)
{
    sender->counts[fate]++;
    free(parcel);
}

/* The newest request is kept even if it is larger than the whole spool. */
static void put_in_spool(struct sender *sender, struct parcel *parcel)
{
    struct parcel *younger = TAILQ_FIRST(&sender->spool);
    while (younger && younger->added_ns <= parcel->added_ns)
        younger = TAILQ_NEXT(younger, neighbours);
    if (younger)
        TAILQ_INSERT_BEFORE(younger, parcel, neighbours);
    else
        TAILQ_INSERT_TAIL(&sender->spool, parcel, neighbours);
    sender->spool_size += parcel->size;
    sender->spool_count++;
    while (sender->spool_size > sender->options.spool_size && sender->spool_count > 1)
        settle(sender, take_oldest(sender), FATE_CROWDED_OUT);
}

/* The delay varies, so that many machines do not all come back at once. */
static void back_off(struct pace *pace)
{
    uint64_t now_ns = clock_now_ns();
    pace->backoff_ns = MIN(MAX(2 * pace->backoff_ns, first_backoff_ns), longest_backoff_ns);
    pace->retry_ns = now_ns + pace->backoff_ns / 1000 * (500 + random_number() % 500);
}

/* The server may mean only this request, until it puts off another one too. */
static void put_off(struct pace *pace, struct parcel *parcel, uint64_t asked_ns)
{
    parcel->not_before_ns = asked_ns ? clock_now_ns() + asked_ns : 0;
    if (pace->put_off_ns && pace->put_off_ns != parcel->added_ns)
        pace->not_before_ns = parcel->not_before_ns;
    pace->put_off_ns = parcel->added_ns;
}

static uint64_t next_attempt_ns(const struct pace *pace)
{
    return MAX(pace->retry_ns, pace->not_before_ns);
}

static void take_receipt(struct sender *sender, struct parcel *parcel, struct pace *pace,
                         const struct receipt *receipt)
{
    if (receipt->outcome != OUTCOME_TRY_LATER) {
        pace->backoff_ns = 0;
        sender->pace.put_off_ns = sender->aside_pace.put_off_ns = 0;
        settle(sender, parcel, receipt->outcome == OUTCOME_REFUSED ? FATE_REFUSED : FATE_DELIVERED);
        return;
    }
    back_off(pace);
    if (receipt->was_sent)
        put_off(pace, parcel, receipt->retry_after_ns);
    put_in_spool(sender, parcel);
    while (sender->spool_count &&
           clock_now_ns() - TAILQ_FIRST(&sender->spool)->added_ns > longest_wait_ns)
        settle(sender, take_oldest(sender), FATE_EXPIRED);
}

/* What the user should hear, or NULL: each change, and now and then that trouble goes on. */
static char *news(struct sender *sender, const struct receipt *receipt)
{
    bool is_well = receipt->outcome == OUTCOME_DELIVERED;
    if (receipt->outcome == sender->told &&
        (is_well || clock_now_ns() - sender->told_ns < reminder_interval_ns))
        return NULL;
    sender->told = receipt->outcome;
    sender->told_ns = clock_now_ns();
    const uint64_t *counts = sender->counts;
    return xformat("%s (profiles: %zu waiting, %" PRIu64 " dropped)",
                   is_well ? "the server takes profiles again" : receipt->reason,
                   sender->spool_count,
                   counts[FATE_REFUSED] + counts[FATE_CROWDED_OUT] + counts[FATE_EXPIRED]);
}

/* Lets go of the lock for whatever may block. */
static void attempt(struct sender *sender, struct parcel *parcel, uint64_t now_ns)
{
    uint64_t timeout_ns = MIN(sender->options.timeout_ns, sender->end_ns - now_ns);
    bool was_aside = is_aside(parcel, now_ns);
    struct receipt receipt = {0};
    take(sender, parcel);
    pthread_mutex_unlock(&sender->lock);
    sender->options.courier(sender->options.context, &(struct buffer){parcel->bytes, parcel->size},
                            timeout_ns, &receipt);
    pthread_mutex_lock(&sender->lock);
    if (receipt.was_sent) {
        parcel->first_sent_ns = parcel->first_sent_ns ?: now_ns;
        parcel->last_sent_ns = now_ns;
    }
    take_receipt(sender, parcel, was_aside ? &sender->aside_pace : &sender->pace, &receipt);
    bool is_old_news =
        was_aside && receipt.outcome == OUTCOME_TRY_LATER && sender->told != OUTCOME_TRY_LATER;
    AUTO_FREE char *text = is_old_news ? NULL : news(sender, &receipt);
    free(receipt.reason);
    pthread_mutex_unlock(&sender->lock);
    if (text)
        sender->options.warning(text);
    pthread_mutex_lock(&sender->lock);
}

static void *send_all(void *context)
{
    struct sender *sender = context;
    pthread_mutex_lock(&sender->lock);
    while (sender->spool_count || sender->end_ns == UINT64_MAX) {
        uint64_t now_ns = clock_now_ns();
        struct parcel *parcel = choose(sender, now_ns);
        uint64_t due_ns = MAX(now_ns, next_attempt_ns(&sender->pace));
        if (parcel && is_aside(parcel, now_ns))
            due_ns = MAX(MAX(due_ns, parcel->not_before_ns), next_attempt_ns(&sender->aside_pace));
        struct timespec due = clock_timespec(due_ns);
        if (due_ns >= sender->end_ns)
            break;
        if (!parcel)
            pthread_cond_wait(&sender->changed, &sender->lock);
        else if (due_ns > now_ns)
            pthread_cond_clockwait(&sender->changed, &sender->lock, CLOCK_MONOTONIC, &due);
        else
            attempt(sender, parcel, now_ns);
    }
    pthread_mutex_unlock(&sender->lock);
    return NULL;
}

void sender_add(struct sender *sender, struct buffer request)
{
    struct parcel *parcel = xmalloc(sizeof *parcel + request.size);
    *parcel = (struct parcel){.added_ns = clock_now_ns(), .size = request.size};
    memcpy(parcel->bytes, request.bytes, request.size);
    buffer_deinit(&request);
    pthread_mutex_lock(&sender->lock);
    put_in_spool(sender, parcel);
    pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
    if (!sender->has_thread)
        sender->has_thread = pthread_create(&sender->thread, NULL, send_all, sender) == 0;
}

void sender_finish(struct sender *sender, uint64_t counts[FATES])
{
    pthread_mutex_lock(&sender->lock);
    sender->end_ns = clock_now_ns() + sender->options.timeout_ns;
    sender->pace.backoff_ns = sender->pace.retry_ns = 0;
    sender->aside_pace.backoff_ns = sender->aside_pace.retry_ns = 0;
    pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&sender->lock);
    if (sender->has_thread)
        pthread_join(sender->thread, NULL);
    else
        send_all(sender);
    while (sender->spool_count)
        settle(sender, take_oldest(sender), FATE_LEFT_OVER);
    memcpy(counts, sender->counts, sizeof sender->counts);
    free(sender);
}
