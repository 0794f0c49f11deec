/* Wall time from scripted events, in which the time of everything is known. */
#include "record/outcome.h"

#include "arch/host.h"
#include "base/clock.h"
#include "base/sort.h"
#include "log/pipeline.h"
#include "record/wall.h"

enum { SAMPLES, WALL, TID = 7 };
enum { WORK = 0x100, OTHER_WORK = 0x200, WAIT = 0x300, OTHER_WAIT = 0x400 }; /* places in code */

static const uint64_t period_ns = MILLISECOND;

static struct script {
    struct system system;
    struct pipeline pipeline;
    struct wall wall;
    struct thread *thread;
    uint64_t now_ns;
} script;

static void tell(struct event event)
{
    event.time_ns = script.now_ns;
    event.pid = event.tid = TID;
    wall_expect_event(&script.wall, &event);
    pipeline_take(&script.pipeline, &event);
    wall_take_event(&script.wall, &event);
}

static void begin(bool sees_kernel)
{
    script = (struct script){system_of_the_past(host_arch, 0), .now_ns = SECOND};
    pipeline_init(&script.pipeline, &script.system, open_writer(), (struct namer_listener){0});
    script.pipeline.log.start_ns = script.now_ns;
    script.pipeline.log.periods_metric = SAMPLES;
    wall_init(&script.wall, &script.pipeline.log, WALL, period_ns, sees_kernel);
    tell((struct event){EVENT_EXEC, .name = "script"});
    script.thread = tasks_find(&script.pipeline.target.tasks, TID);
}

static void end(struct profile *profile)
{
    wall_stop(&script.wall, script.now_ns);
    wall_forget(script.thread, script.now_ns);
    read_back(script.pipeline.log.writer, profile);
    pipeline_deinit(&script.pipeline);
}

static void run(uint64_t place, unsigned periods)
{
    struct sampled_stack stack = {&(struct walk_frame){place, IMAGE_UNKNOWN}, 1};
    while (periods--)
        log_sample(&script.pipeline.log, script.thread, script.now_ns += period_ns, &stack, SAMPLES,
                   1);
}

/* A look at the sleeper finds it in that place, and ends so long after the start; 0 for no look. */
static void leave_cpu(enum switch_direction direction, uint64_t ns, uint64_t place,
                      uint64_t look_ns)
{
    tell((struct event){EVENT_SWITCH, .direction = direction});
    struct sleeper found = {"sleeping",
                            {{NO_SYSTEM_CALL}},
                            {&(struct walk_frame){place, IMAGE_UNKNOWN}, 1},
                            script.now_ns + look_ns};
    if (look_ns)
        wall_take_look(&script.wall, script.thread, &found);
    script.now_ns += ns;
    tell((struct event){EVENT_SWITCH, .direction = SWITCH_IN});
}

TEST(runs_and_sleeps_get_their_own_time)
{
    begin(true);
    run(WORK, 30);
    leave_cpu(SWITCH_TO_SLEEP, 50 * period_ns + 123, WAIT, period_ns);
    run(OTHER_WORK, 20);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WORK), 30 * period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WAIT), 50 * period_ns + 123);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, 0), 100 * period_ns + 123);
}

TEST(a_look_that_ends_after_the_sleep_does_not_count)
{
    begin(true);
    leave_cpu(SWITCH_TO_SLEEP, 50 * period_ns, WAIT, 51 * period_ns);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, 0), 0);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WAIT_NOT_SEEN, 0), 50 * period_ns);
}

TEST(short_sleeps_that_were_missed_go_only_to_others_of_their_length)
{
    const uint64_t short_ns = 100 * MICROSECOND, longer_ns = 3 * MILLISECOND, other_ns = 9000;
    begin(true);
    for (int i = 0; i < 40; i++) {
        leave_cpu(SWITCH_TO_SLEEP, short_ns, WAIT, i % 10 == 3);
        leave_cpu(SWITCH_TO_SLEEP, longer_ns, OTHER_WAIT, i % 2);
        leave_cpu(SWITCH_TO_SLEEP, other_ns, 0, 0);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WAIT), 40 * short_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, OTHER_WAIT), 40 * longer_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WAIT_NOT_SEEN, 0), 40 * other_ns);
}

TEST(a_wait_for_a_cpu_counts_but_for_the_time_of_a_hold)
{
    begin(true);
    tell((struct event){EVENT_SWITCH, .direction = SWITCH_TO_WAIT});
    uint64_t began_ns = script.now_ns;
    script.now_ns += 2 * period_ns;
    tell((struct event){EVENT_HOLD, .hold.began_ns = began_ns});
    script.now_ns += 5 * period_ns;
    tell((struct event){EVENT_SWITCH, .direction = SWITCH_IN});
    run(WORK, 1);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WORK), 6 * period_ns);
}

TEST(time_in_a_kernel_that_may_not_be_sampled_is_kept_without_a_stack)
{
    begin(false);
    run(WORK, 10);
    script.now_ns += 25 * period_ns;
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, 0), 10 * period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_RUN_NOT_SAMPLED, 0), 25 * period_ns);
}

TEST(a_wait_for_a_cpu_in_the_unsampled_kernel_goes_to_no_function)
{
    begin(false);
    for (int round = 0; round < 5; round++) {
        run(WORK, 2);
        leave_cpu(SWITCH_TO_WAIT, 3 * period_ns, 0, 0);
        run(WORK, 2);
        for (int i = 0; i < 10; i++) {
            script.now_ns += 2 * period_ns;
            leave_cpu(SWITCH_TO_WAIT, 4 * period_ns, 0, 0);
        }
    }
    run(OTHER_WORK, 1);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WORK), 5 * 7 * period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, OTHER_WORK), period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_RUN_NOT_SAMPLED, 0), 5 * 60 * period_ns);
}

TEST(a_sample_stands_for_no_time_across_a_long_sleep)
{
    begin(true);
    run(WORK, 3);
    script.now_ns += period_ns / 2;
    leave_cpu(SWITCH_TO_SLEEP, 50 * period_ns, WAIT, 1);
    script.now_ns -= period_ns / 2;
    run(OTHER_WORK, 3);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WORK), 7 * period_ns / 2);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, OTHER_WORK), 5 * period_ns / 2);
}

TEST(a_run_without_a_sample_between_long_sleeps_counts_without_a_stack)
{
    for (int sees_kernel = 0; sees_kernel < 2; sees_kernel++) {
        begin(sees_kernel);
        for (int i = 0; i < 10; i++) {
            leave_cpu(SWITCH_TO_SLEEP, 50 * period_ns, WAIT, 1);
            script.now_ns += period_ns / 4;
        }
        AUTO(profile_deinit) struct profile profile;
        end(&profile);
        assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, 0), 500 * period_ns);
        assert_int_equal(weight_of(&profile, WALL, ENDING_RUN_BETWEEN_SAMPLES, 0),
                         10 * period_ns / 4);
    }
}

TEST(waits_for_a_cpu_in_a_place_where_one_was_found_go_to_no_sample)
{
    struct capture at_switch = {CAPTURE_NATIVE, {.pc = WAIT, .known = 1}, .metric = WALL};
    begin(true);
    for (int i = 0; i < 20; i++) {
        run(WORK, 1);
        struct event event = {EVENT_CAPTURE, script.now_ns, TID, TID, .capture = at_switch};
        wall_take_event(&script.wall, &event);
        leave_cpu(SWITCH_TO_WAIT, 3 * period_ns, WAIT, i % 5 == 0);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WORK), 20 * period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WAIT), 60 * period_ns);
}

TEST(a_late_sample_gets_the_time_before_it_was_taken)
{
    begin(false);
    uint64_t taken_ns = script.now_ns += period_ns;
    script.now_ns += 7 * period_ns;
    run(WORK, 5);
    struct sampled_stack stack = {&(struct walk_frame){OTHER_WORK, IMAGE_UNKNOWN}, 1};
    log_sample(&script.pipeline.log, script.thread, taken_ns, &stack, SAMPLES, 1);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, OTHER_WORK), period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WORK), 5 * period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_RUN_NOT_SAMPLED, 0), 7 * period_ns);
}

TEST(one_found_sleep_does_not_stand_for_a_long_phase_of_missed_ones)
{
    begin(true);
    for (int i = 0; i < 1001; i++) {
        leave_cpu(SWITCH_TO_SLEEP, period_ns, WAIT, i == 500);
        run(WORK, 1);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    uint64_t found_ns = weight_of(&profile, WALL, ENDING_WHOLE, WAIT);
    assert_in_range(found_ns, period_ns, 129 * period_ns);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WAIT_NOT_SEEN, 0),
                     1001 * period_ns - found_ns);
}

TEST(each_missed_sleep_is_a_span_where_it_happened)
{
    const uint64_t sleep_ns = 300 * MICROSECOND, round_ns = sleep_ns + 2 * period_ns;
    begin(true);
    for (int i = 0; i < 100; i++) {
        leave_cpu(SWITCH_TO_SLEEP, sleep_ns, WAIT, i == 90);
        run(WORK, 2);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    VECTOR_EACH(sample, &profile.samples) {
        if (sample->metric != WALL || !passes_through(&profile, sample->node, WAIT))
            continue;
        assert_int_equal(sample->weight, sleep_ns);
        assert_int_equal(sample->time_ns % round_ns, 0);
    }
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WAIT), 100 * sleep_ns);
}

TEST(the_profile_does_not_grow_with_the_rate_of_switches)
{
    begin(false);
    for (int i = 0; i < 20000; i++) {
        script.now_ns += 2 * MICROSECOND;
        leave_cpu(SWITCH_TO_SLEEP, 3 * MICROSECOND, WAIT, i % 200 == 0);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, WALL, ENDING_WHOLE, WAIT), 20000 * 3 * MICROSECOND);
    assert_in_range(profile.samples.count, 100, 800);
}

static int compare_times(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

TEST(any_schedule_adds_up_to_its_length_in_spans_that_do_not_overlap)
{
    uint64_t seed = 3;
    begin(true);
    for (int i = 0; i < 5000; i++) {
        run(WORK, random_below(&seed, 3));
        uint64_t ns = MICROSECOND * (1 + random_below(&seed, 1 << random_below(&seed, 16)));
        bool is_asleep = random_below(&seed, 4);
        leave_cpu(is_asleep ? SWITCH_TO_SLEEP : SWITCH_TO_WAIT, ns, WAIT,
                  is_asleep ? random_below(&seed, 2) * period_ns : 0);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    uint64_t sum_ns = 0, end_ns = 0;
    vector_sort(&profile.samples, compare_times);
    VECTOR_EACH(sample, &profile.samples) {
        if (sample->metric != WALL)
            continue;
        assert_true(sample->time_ns + MICROSECOND >= end_ns);
        end_ns = sample->time_ns + sample->weight;
        sum_ns += sample->weight;
    }
    assert_int_equal(sum_ns, script.now_ns - SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_and_sleeps_get_their_own_time),
        cmocka_unit_test(a_look_that_ends_after_the_sleep_does_not_count),
        cmocka_unit_test(short_sleeps_that_were_missed_go_only_to_others_of_their_length),
        cmocka_unit_test(a_wait_for_a_cpu_counts_but_for_the_time_of_a_hold),
        cmocka_unit_test(time_in_a_kernel_that_may_not_be_sampled_is_kept_without_a_stack),
        cmocka_unit_test(a_wait_for_a_cpu_in_the_unsampled_kernel_goes_to_no_function),
        cmocka_unit_test(a_sample_stands_for_no_time_across_a_long_sleep),
        cmocka_unit_test(a_run_without_a_sample_between_long_sleeps_counts_without_a_stack),
        cmocka_unit_test(waits_for_a_cpu_in_a_place_where_one_was_found_go_to_no_sample),
        cmocka_unit_test(a_late_sample_gets_the_time_before_it_was_taken),
        cmocka_unit_test(one_found_sleep_does_not_stand_for_a_long_phase_of_missed_ones),
        cmocka_unit_test(each_missed_sleep_is_a_span_where_it_happened),
        cmocka_unit_test(the_profile_does_not_grow_with_the_rate_of_switches),
        cmocka_unit_test(any_schedule_adds_up_to_its_length_in_spans_that_do_not_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
