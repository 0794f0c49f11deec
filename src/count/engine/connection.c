#include "count/engine/connection.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

struct counts *counts;
struct count_settings settings;
uint32_t connection_space;

static uint64_t pid_namespace;

static void refuse_for_memory(void)
{
    connection_refuse(OBSTACLE_FAILURE, "it has run out of memory, or may not make any executable");
}

bool connection_open(int fd)
{
    long address = OWN_CALL(mmap, 0, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    OWN_CALL(close, fd);
    if (own_is_error(address))
        return false;
    OWN_CALL(madvise, address, sizeof *counts, MADV_DONTDUMP);
    counts = (struct counts *)address;
    settings = counts->settings;
    own_out_of_memory = refuse_for_memory;
    return counts->version == COUNTS_VERSION;
}

/* The first word of a robust mutex has its holder's ID, which the kernel clears if that dies. */
bool connection_is_open(void)
{
    return *(volatile uint32_t *)&counts->presence & FUTEX_TID_MASK;
}

void connection_begin_space(void)
{
    struct stat status = {0};
    OWN_CALL(newfstatat, -1, "/proc/self/ns/pid", &status);
    pid_namespace = status.st_ino;
    connection_space = ++counts->last_space;
    if (connection_space < COUNTS_MOST_SPACES)
        return;
    connection_note(SIGN_NO_COUNTER_ROOM);
    connection_space = 0;
}

static void ring(void)
{
    counts->doorbell++;
    OWN_CALL(futex, &counts->doorbell, FUTEX_WAKE, 1);
}

/* COUNTS_MOST_THREADS if none is free. */
static uint32_t try_to_claim(bool *has_ended)
{
    *has_ended = false;
    for (uint32_t i = 0; i < COUNTS_MOST_THREADS; i++) {
        uint32_t state = counts->threads[i].state;
        if (state == THREAD_FREE &&
            atomic_compare_exchange_strong(&counts->threads[i].state, &state, THREAD_CLAIMED))
            return i;
        *has_ended |= state == THREAD_ENDED;
    }
    return COUNTS_MOST_THREADS;
}

static uint32_t claim(void)
{
    uint32_t index;
    bool has_ended;
    while ((index = try_to_claim(&has_ended)) == COUNTS_MOST_THREADS) {
        if (!has_ended || !connection_is_open())
            return index;
        ring();
        OWN_CALL(nanosleep, &(struct timespec){.tv_nsec = 1000000});
    }
    for (uint32_t extent = counts->thread_extent; extent <= index;)
        atomic_compare_exchange_strong(&counts->thread_extent, &extent, index + 1);
    return index;
}

static bool is_known(const struct thread *thread)
{
    return thread->shared >= counts->threads &&
           thread->shared < counts->threads + COUNTS_MOST_THREADS;
}

void connection_rename(struct thread *thread)
{
    struct count_thread *shared = thread->shared;
    OWN_CALL(prctl, PR_GET_NAME, shared->name);
    if (shared->pid == shared->tid || !*shared->process_name)
        memcpy(shared->process_name, shared->name, sizeof shared->name);
}

void connection_join(struct thread *thread, uint32_t number)
{
    uint32_t index = claim();
    if (index < COUNTS_MOST_THREADS) {
        thread->shared = &counts->threads[index];
        thread->counted = (struct fast_state *)counts->areas[index];
    } else {
        connection_note(SIGN_NO_THREAD_ROOM);
        thread->shared = xmalloc(sizeof *thread->shared);
        thread->counted = own_map(0, COUNTS_AREA_SIZE, PROT_READ | PROT_WRITE);
    }
    struct count_thread entry = {
        THREAD_CLAIMED,      ++counts->last_serial,          OWN_CALL(getpid, 0),
        OWN_CALL(gettid, 0), OWN_CALL(getppid, 0),           number,
        connection_space,    .pid_namespace = pid_namespace,
    };
    /* An assignment may clear the state first, and another thread would then claim it too. */
    const size_t skipped = offsetof(struct count_thread, serial);
    memcpy((char *)thread->shared + skipped, (char *)&entry + skipped, sizeof entry - skipped);
    connection_rename(thread);
    thread->shared->state = THREAD_RUNNING;
}

void connection_leave(struct thread *thread)
{
    connection_rename(thread);
    thread->shared->state = THREAD_ENDED;
}

void connection_disown(struct thread *thread)
{
    if (thread->shared && !is_known(thread)) {
        free(thread->shared);
        OWN_CALL(munmap, thread->counted, COUNTS_AREA_SIZE);
    }
    thread->shared = NULL;
}

bool connection_ask(struct thread *thread, enum count_question question)
{
    _Atomic uint32_t *word = &thread->shared->question;
    if (!is_known(thread))
        return false;
    *word = question;
    ring();
    while (*word == question && connection_is_open())
        OWN_CALL(futex, word, FUTEX_WAIT, question, &(struct timespec){.tv_nsec = 100000000});
    return *word == QUESTION_NONE;
}

void connection_note(enum count_sign sign)
{
    if (!(counts->signs & sign))
        counts->signs |= sign;
}

struct count_incident *connection_report(enum count_obstacle obstacle, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(counts->incidents); i++) {
        struct count_incident *incident = &counts->incidents[i];
        uint32_t none = OBSTACLE_NONE;
        if (!atomic_compare_exchange_strong(&incident->obstacle, &none, OBSTACLE_KINDS))
            continue;
        *incident->text = '\0';
        own_append(incident->text, sizeof incident->text, text);
        incident->obstacle = obstacle;
        return incident;
    }
    return NULL;
}

void connection_refuse(enum count_obstacle obstacle, const char *text)
{
    connection_report(obstacle, text);
    connection_note(SIGN_REFUSED);
    for (;;)
        OWN_CALL(exit_group, COUNTS_REFUSAL_STATUS);
}
