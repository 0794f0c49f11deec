#include "arch/host.h"
#include "sample/perf/record.h"
#include "support/unit.h"

/* As perf_event_open(2) lays it out. Only a processor's own sampling makes one. */
TEST(samples_that_the_processor_lost_are_counted)
{
    struct {
        struct perf_event_header header;
        uint64_t lost;
        uint32_t pid, tid;
        uint64_t time, id;
    } record = {{PERF_RECORD_LOST_SAMPLES, 0, sizeof record}, 17, 10, 11, 1000, 5};
    struct cursor queue = cursor_over(&record, sizeof record, HOST_IS_BIG_ENDIAN);
    struct event event;
    uint64_t id;
    assert_true(perf_record_read(&queue, &event, &id));
    assert_int_equal(event.kind, EVENT_DROPPED_CAPTURES);
    assert_int_equal(event.lost_count, 17);
    assert_int_equal(cursor_left(&queue), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_that_the_processor_lost_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
