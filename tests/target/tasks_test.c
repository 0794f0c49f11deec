#include "support/unit.h"

#include "target/tasks.h"

enum { IDS = 6 };

static size_t count_threads(const struct tasks *tasks, pid_t pid)
{
    size_t count = 0;
    VECTOR_EACH(thread, &tasks->threads)
        count += (*thread)->process->pid == pid;
    return count;
}

/* Notices get lost, and IDs are used again. */
TEST(each_id_has_one_thread_after_notices_in_any_order)
{
    static const enum event_kind kinds[] = {EVENT_FORK, EVENT_EXEC, EVENT_RENAME, EVENT_EXIT,
                                            EVENT_PROCESS_END};
    struct tasks tasks = {&(struct images){0}};
    uint64_t seed = 7;
    for (int round = 0; round < 20000; round++) {
        struct event notice = {kinds[random_below(&seed, COUNT_OF(kinds))], .name = "name"};
        notice.pid = (pid_t)random_below(&seed, IDS);
        notice.tid = (pid_t)random_below(&seed, IDS);
        if (notice.kind == EVENT_FORK)
            notice.parent_tid = (pid_t)random_below(&seed, IDS);
        tasks_take_notice(&tasks, &notice);
        VECTOR_EACH(thread, &tasks.threads) {
            const struct process *process = (*thread)->process;
            assert_ptr_equal(tasks_find(&tasks, (*thread)->tid), *thread);
            size_t count = 0;
            const struct thread *sibling;
            LIST_FOREACH(sibling, &process->threads, siblings)
            count++;
            assert_int_equal(count, count_threads(&tasks, process->pid));
        }
    }
    tasks_deinit(&tasks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_id_has_one_thread_after_notices_in_any_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
