/* The living threads and processes of a target, kept up to date by notices. */
#pragma once

#include <sys/queue.h>

#include "base/id_map.h"
#include "target/generated_rows.h"
#include "target/process_runtimes.h"

enum { TASK_NAME_SIZE = 16 };

/* The first file that an exec maps is the program; the second, if it names one, is its loader. */
enum exec_stage { EXEC_DONE, EXEC_EXPECTS_PROGRAM, EXEC_EXPECTS_LOADER };

/* A file's code that memory without a file has replaced, and that may yet be copied into it. */
struct displaced {
    struct code_region region; /* holds its image */
    uint64_t until_ns;
};

struct process {
    pid_t pid;
    char name[TASK_NAME_SIZE];
    LIST_HEAD(, thread) threads; /* at least one */
    struct address_space space;
    uint32_t jit_image; /* or IMAGE_NONE */
    VECTOR(struct displaced) displaced;
    struct generated_rows generated;
    struct process_runtimes runtimes;
    uint64_t code_read_ns; /* what is older in those is read again */
    enum exec_stage exec_stage;
    bool is_kernel_thread;
    uint64_t next_survey_ns;
    uint64_t loss_count; /* the tasks', when its code was last known to be right */
};

struct thread {
    pid_t tid;
    char name[TASK_NAME_SIZE];
    struct process *process;
    LIST_ENTRY(thread) siblings;
    uint64_t event_ns; /* of the event for which it was last looked up; 0 if that had no time */
    bool is_exiting;   /* it is kept only for its last samples */
    struct glimpse_hints hints;
    uint64_t go_clue; /* see goroutines.h */

    /* For whoever takes its stacks. */
    uint32_t profile_thread;  /* MAP_ABSENT until its first sample under this name */
    struct live_thread *live; /* NULL until the kernel has sampled it */
    struct wall_thread *wall; /* NULL unless all its time is accounted for */
};

struct tasks {
    struct images *images;
    ID_MAP(struct thread *) threads;
    ID_MAP(struct process *) processes;
    uint64_t loss_count; /* of the times that notices were lost */
    /* Where each CPU is sampled, a thread is seen for a while after the notice of its exit. */
    bool keeps_exiting;

    /* Called before a thread is forgotten. May be NULL. */
    void (*on_thread_end)(void *context, struct thread *thread);
    void *context;
};

/* Ends all threads. */
void tasks_deinit(struct tasks *tasks);

/* NULL if it is not known to be alive. */
struct thread *tasks_find(const struct tasks *tasks, pid_t tid);

/* Whether the process has a thread that has not begun to exit. */
bool tasks_is_alive(const struct tasks *tasks, pid_t pid);

/* Forgets the exiting threads that have not been heard of since then. */
void tasks_sweep(struct tasks *tasks, uint64_t since_ns);

/* The event's thread, which is made up if its birth was missed. */
struct thread *tasks_thread_of(struct tasks *tasks, const struct event *event);

void tasks_take_notice(struct tasks *tasks, const struct event *notice);

/* Asks the system for code that no notice told of, as mremap gives none. Returns whether it found
 * any. It does not ask again within a moment. */
bool tasks_survey(struct tasks *tasks, const struct thread *thread);

/* Learns of the code of a process whose exec was not seen, given its auxiliary vector. It replaces
 * what was known. */
void tasks_adopt(struct tasks *tasks, const struct thread *thread, struct cursor auxv);
