/* Holds, from scripted samples of made-up stacks in this process. Their frames are in generated
 * code, under the true entry point. Two stacks differ only near the root, past the kernel's copy.
 */
#include "record/outcome.h"

#include <execinfo.h>

#include "arch/host.h"
#include "base/clock.h"
#include "log/pipeline.h"
#include "record/live_memory.h"
#include "target/live_system.h"

enum {
    CODE = 0x10000,
    LEAF = CODE + 0x100,
    OTHER_LEAF,
    MIDDLE = CODE + 0x200,
    EAST = CODE + 0x300,
    WEST = CODE + 0x400
};
enum { DEPTH = 1000, COPIED_FRAMES = 100 };

static struct frame_record {
    uint64_t caller_fp, return_address;
} stack[DEPTH];

static struct script {
    struct system system;
    struct pipeline pipeline;
    struct source source;
    struct live_memory live;
    struct thread *thread;
    bool is_holding;
    uint64_t now_ns;
} script;

static void set_holding(void *context, bool is_holding)
{
    (void)context;
    script.is_holding = is_holding;
}

static void begin(void)
{
    if (host_arch->frame_pointer_row->cfa.kind != RULE_SUM)
        skip(); /* this architecture has no frame records */
    script = (struct script){live_system(), .source.set_holding = set_holding, .is_holding = true};
    pipeline_init(&script.pipeline, &script.system, open_writer(), (struct namer_listener){0});
    script.live =
        (struct live_memory){&script.source, &script.pipeline.log, &counters_default, true};
    struct tasks *tasks = &script.pipeline.target.tasks;
    live_system_adopt(tasks, getpid());
    tasks_take_notice(tasks, &(struct event){EVENT_MAPPING, 0, getpid(), getpid(),
                                             .mapping = {CODE, 2 * CODE, .path = "//anon"}});
    script.thread = tasks_find(tasks, getpid());
    void *own[64];
    for (size_t i = 0; i < DEPTH; i++)
        stack[i] = (struct frame_record){(uintptr_t)&stack[i + 1], MIDDLE + 1};
    stack[DEPTH - 1].return_address = (uintptr_t)own[backtrace(own, COUNT_OF(own)) - 1];
}

static void end(struct profile *profile)
{
    live_memory_forget(&script.live, script.thread);
    read_back(script.pipeline.log.writer, profile);
    pipeline_deinit(&script.pipeline);
}

static struct memory frames_from(size_t first, size_t count)
{
    return (struct memory){(uintptr_t)&stack[first], count * sizeof *stack,
                           (uint8_t *)&stack[first]};
}

static void sample(size_t depth)
{
    struct memory copy = frames_from(DEPTH - depth, MIN(depth, COPIED_FRAMES));
    struct event event = {EVENT_CAPTURE, script.now_ns += MILLISECOND, getpid(), getpid(),
                          .capture = {CAPTURE_NATIVE,
                                      {LEAF},
                                      copy,
                                      copy.size,
                                      .weight = 1,
                                      .wakes_reader = script.is_holding}};
    registers_set(host_arch, &event.capture.registers, host_arch->sp, copy.start);
    registers_set(host_arch, &event.capture.registers, host_arch->fp, copy.start);
    live_memory_take_sample(&script.live, script.thread, &event);
}

/* For the last sample. By then, the thread is on the stack with that root. */
static void hold(enum hold_outcome outcome, uint64_t root)
{
    stack[DEPTH - 2].return_address = root + 1;
    struct hold made = {outcome, script.now_ns, script.now_ns, sizeof stack, frames_from(0, DEPTH)};
    live_memory_take_hold(
        &script.live, &(struct event){EVENT_HOLD, script.now_ns, getpid(), getpid(), .hold = made});
}

static void sample_and_hold(unsigned count, enum hold_outcome outcome, uint64_t root)
{
    while (count--) {
        sample(DEPTH);
        hold(outcome, root);
    }
}

TEST(a_held_sample_stands_for_those_skipped_before_it)
{
    begin();
    for (int i = 0; i < 30; i++) {
        sample_and_hold(4, HOLD_SKIPPED, 0);
        sample_and_hold(1, HOLD_VOUCHED, i % 3 ? EAST : WEST);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, 0, ENDING_WHOLE, EAST), 100);
    assert_int_equal(weight_of(&profile, 0, ENDING_WHOLE, WEST), 50);
}

TEST(a_copy_without_proof_is_never_shown)
{
    begin();
    for (int i = 0; i < 30; i++) {
        sample_and_hold(1, HOLD_UNPROVEN, WEST);
        sample_and_hold(1, HOLD_VOUCHED, EAST);
    }
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, 0, ENDING_WHOLE, EAST), 60);
    assert_int_equal(weight_of(&profile, 0, ENDING_WHOLE, WEST), 0);
}

TEST(a_copy_that_contradicts_its_sample_is_never_shown)
{
    begin();
    sample(DEPTH);
    stack[3].return_address = OTHER_LEAF + 1;
    hold(HOLD_VOUCHED, EAST);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, 0, ENDING_WHOLE, 0), 0);
    assert_int_equal(weight_of(&profile, 0, ENDING_NOT_HELD, LEAF), 1);
}

TEST(a_long_run_of_failed_holds_stays_broken)
{
    begin();
    sample_and_hold(1, HOLD_VOUCHED, EAST);
    sample_and_hold(500, HOLD_UNPROVEN, WEST);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, 0, ENDING_WHOLE, 0), 1);
    assert_int_equal(weight_of(&profile, 0, ENDING_NOT_HELD, 0), 500);
}

TEST(holding_lasts_only_while_it_is_needed)
{
    begin();
    script.is_holding = false;
    for (int i = 0; i < 100; i++)
        sample(10);
    assert_false(script.is_holding);
    sample(DEPTH);
    for (int i = 0; i < 1000; i++)
        sample(10);
    assert_true(script.is_holding);
    for (int i = 0; i < 2000; i++)
        sample(10);
    assert_false(script.is_holding);
    AUTO(profile_deinit) struct profile profile;
    end(&profile);
    assert_int_equal(weight_of(&profile, 0, ENDING_WHOLE, 0), 3100);
    assert_int_equal(weight_of(&profile, 0, ENDING_BEFORE_HOLDS, 0), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_held_sample_stands_for_those_skipped_before_it),
        cmocka_unit_test(a_copy_without_proof_is_never_shown),
        cmocka_unit_test(a_copy_that_contradicts_its_sample_is_never_shown),
        cmocka_unit_test(a_long_run_of_failed_holds_stays_broken),
        cmocka_unit_test(holding_lasts_only_while_it_is_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
