/* The truth here is a made-up scheduler's, which knows whether a thread ran after its sample. */
#include "support/unit.h"

#include "arch/host.h"
#include "base/clock.h"
#include "sample/hold/proof.h"

enum { THREAD = 7, PROMPT_NS = 20000, COPY_NS = 50000, WARM_UP = 40 };

struct stage {
    struct hold_proof proof;
    uint64_t now_ns, sample_ns, began_ns;
    struct registers registers;
    bool has_registers; /* the kernel gives them with each switch */
};

static void stage_deinit(struct stage *stage)
{
    hold_proof_deinit(&stage->proof);
}

static void sample(struct stage *stage, bool in_kernel)
{
    stage->sample_ns = stage->now_ns += MILLISECOND;
    stage->registers.known = UINT16_MAX;
    struct capture capture = {CAPTURE_NATIVE, stage->registers, .in_kernel = in_kernel};
    hold_proof_take_sample(&stage->proof,
                           &(struct event){EVENT_CAPTURE, stage->now_ns, 1, THREAD, {capture}}, 0);
}

static void switch_after(struct stage *stage, uint64_t delay_ns, enum switch_direction direction)
{
    struct event event = {EVENT_CAPTURE, stage->now_ns += delay_ns, 1, THREAD};
    event.capture.registers = stage->registers;
    if (stage->has_registers && direction != SWITCH_IN)
        hold_proof_take_evidence(&stage->proof, &event);
    event.kind = EVENT_SWITCH;
    event.direction = direction;
    hold_proof_take_evidence(&stage->proof, &event);
}

static void begin_copy(struct stage *stage)
{
    stage->began_ns = ++stage->now_ns;
}

static bool end_copy(struct stage *stage, bool is_top_changed)
{
    stage->now_ns += COPY_NS;
    return hold_proof_judge(&stage->proof, &(struct hold_report){
                                               .tid = THREAD,
                                               .sample_ns = stage->sample_ns,
                                               .began_ns = stage->began_ns,
                                               .ended_ns = stage->now_ns,
                                               .is_top_changed = is_top_changed,
                                           });
}

static bool hold_after(struct stage *stage, uint64_t delay_ns, enum switch_direction direction)
{
    switch_after(stage, delay_ns, direction);
    begin_copy(stage);
    return end_copy(stage, false);
}

static void warm_up(struct stage *stage, uint64_t delay_ns)
{
    for (int i = 0; i < WARM_UP; i++) {
        sample(stage, false);
        hold_after(stage, delay_ns, SWITCH_TO_WAIT);
    }
}

TEST(what_is_prompt_follows_from_the_machine)
{
    for (uint64_t usual_ns = 2000; usual_ns < 300000; usual_ns *= 3) {
        AUTO(stage_deinit) struct stage stage = {0};
        warm_up(&stage, usual_ns);
        sample(&stage, false);
        assert_true(hold_after(&stage, usual_ns * 11 / 10, SWITCH_TO_WAIT));
        sample(&stage, false);
        assert_false(hold_after(&stage, usual_ns * 3 / 2, SWITCH_TO_WAIT));
    }
}

TEST(a_scheduler_that_never_preempts_at_once_proves_next_to_nothing)
{
    AUTO(stage_deinit) struct stage stage = {0};
    uint64_t seed = 1, accepted = 0;
    for (int i = 0; i < 20000; i++) {
        sample(&stage, false);
        uint64_t tick_ns = PROMPT_NS + random_below(&seed, 4 * MILLISECOND);
        accepted += tick_ns < MILLISECOND && hold_after(&stage, tick_ns, SWITCH_TO_WAIT);
    }
    assert_in_range(accepted, 0, 2);
}

TEST(a_thread_that_fell_asleep_or_changed_its_stack_has_run)
{
    AUTO(stage_deinit) struct stage stage = {0};
    warm_up(&stage, PROMPT_NS);
    sample(&stage, false);
    assert_false(hold_after(&stage, PROMPT_NS, SWITCH_TO_SLEEP));
    sample(&stage, false);
    switch_after(&stage, PROMPT_NS, SWITCH_TO_WAIT);
    begin_copy(&stage);
    assert_false(end_copy(&stage, true));
}

TEST(a_thread_must_stay_off_its_cpu_while_it_is_copied)
{
    for (int variant = 0; variant < 4; variant++) {
        AUTO(stage_deinit) struct stage stage = {.has_registers = variant & 1};
        warm_up(&stage, PROMPT_NS);
        sample(&stage, stage.has_registers);
        switch_after(&stage, PROMPT_NS, SWITCH_TO_WAIT);
        begin_copy(&stage);
        switch_after(&stage, 1, SWITCH_IN);
        if (variant & 2)
            switch_after(&stage, 1, SWITCH_TO_WAIT);
        assert_false(end_copy(&stage, false));
    }
}

TEST(lost_records_void_the_evidence)
{
    AUTO(stage_deinit) struct stage stage = {0};
    warm_up(&stage, PROMPT_NS);
    sample(&stage, false);
    switch_after(&stage, PROMPT_NS, SWITCH_TO_WAIT);
    begin_copy(&stage);
    hold_proof_take_evidence(&stage.proof, &(struct event){EVENT_LOST_CAPTURES, stage.now_ns});
    assert_false(end_copy(&stage, false));
}

TEST(registers_decide_where_they_are_known)
{
    AUTO(stage_deinit) struct stage stage = {.has_registers = true};
    sample(&stage, false);
    assert_true(hold_after(&stage, 10 * PROMPT_NS, SWITCH_TO_WAIT));
    sample(&stage, false);
    stage.registers.value[2]++;
    assert_false(hold_after(&stage, PROMPT_NS, SWITCH_TO_WAIT));
}

TEST(a_few_instructions_within_the_frame_are_judged_by_time)
{
    AUTO(stage_deinit) struct stage stage = {.has_registers = true};
    warm_up(&stage, PROMPT_NS);
    sample(&stage, false);
    stage.registers.pc++;
    assert_true(hold_after(&stage, PROMPT_NS, SWITCH_TO_WAIT));
    sample(&stage, false);
    stage.registers.pc++;
    assert_false(hold_after(&stage, 3 * PROMPT_NS, SWITCH_TO_WAIT));
    sample(&stage, false);
    stage.registers.value[host_arch->sp]++;
    assert_false(hold_after(&stage, PROMPT_NS, SWITCH_TO_WAIT));
}

TEST(a_system_call_may_go_on_and_set_its_result)
{
    AUTO(stage_deinit) struct stage stage = {.has_registers = true};
    sample(&stage, true);
    switch_after(&stage, PROMPT_NS, SWITCH_TO_WAIT);
    switch_after(&stage, PROMPT_NS, SWITCH_IN);
    stage.registers.value[2]++;
    assert_true(hold_after(&stage, PROMPT_NS, SWITCH_TO_SLEEP));
    sample(&stage, true);
    stage.registers.value[host_arch->sp]++;
    assert_false(hold_after(&stage, PROMPT_NS, SWITCH_TO_WAIT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_prompt_follows_from_the_machine),
        cmocka_unit_test(a_scheduler_that_never_preempts_at_once_proves_next_to_nothing),
        cmocka_unit_test(a_thread_that_fell_asleep_or_changed_its_stack_has_run),
        cmocka_unit_test(a_thread_must_stay_off_its_cpu_while_it_is_copied),
        cmocka_unit_test(lost_records_void_the_evidence),
        cmocka_unit_test(registers_decide_where_they_are_known),
        cmocka_unit_test(a_few_instructions_within_the_frame_are_judged_by_time),
        cmocka_unit_test(a_system_call_may_go_on_and_set_its_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
