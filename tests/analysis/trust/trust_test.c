#include "support/unit.h"

#include "analysis/trust/caveats.h"
#include "base/clock.h"
#include "unwind/step.h"

static void assert_unseen_ms(bool sees_kernel, uint64_t weight, uint64_t kernel_ms,
                             uint64_t other_ms)
{
    struct profile_origin origin = {.period_ns = MILLISECOND, .sees_kernel = sees_kernel};
    struct profile_totals totals = {
        .cpu_ns = 100 * MILLISECOND, .kernel_ns = 30 * MILLISECOND, .lost_samples = 10};
    struct unseen_time unseen = trust_unseen_time(&origin, &totals, weight);
    assert_int_equal(unseen.kernel_ns, kernel_ms * MILLISECOND);
    assert_int_equal(unseen.other_ns, other_ms * MILLISECOND);
}

TEST(the_kernel_explains_unseen_time_only_if_it_was_not_sampled)
{
    assert_unseen_ms(true, 40, 0, 50);
    assert_unseen_ms(false, 40, 30, 20);
    assert_unseen_ms(false, 70, 20, 0);
}

TEST(unseen_time_goes_only_to_causes_that_can_account_for_it)
{
    struct profile_origin origin = {.period_ns = MILLISECOND, .sees_kernel = true};
    struct profile_totals totals = {.cpu_ns = SECOND, .threads = 1, .unfollowed_ns = SECOND / 10};
    struct unseen_time unseen = trust_unseen_time(&origin, &totals, 500);
    assert_int_equal(unseen.cause_ns[UNSEEN_UNFOLLOWED], SECOND / 10);
    assert_in_range(unseen.cause_ns[UNSEEN_FIRST_PERIODS], 0, 2 * MILLISECOND);
    assert_int_equal(unseen.main_cause, UNSEEN_UNEXPLAINED);
    totals.threads = 500;
    unseen = trust_unseen_time(&origin, &totals, 500);
    assert_int_equal(unseen.cause_ns[UNSEEN_FIRST_PERIODS], 400 * MILLISECOND);
    assert_int_equal(unseen.main_cause, UNSEEN_FIRST_PERIODS);
}

TEST(rounding_is_not_unseen_time)
{
    assert_unseen_ms(true, 88, 0, 0);
    assert_unseen_ms(true, 95, 0, 0);
    assert_unseen_ms(false, 59, 30, 0);
}

TEST(faults_in_unwind_information_have_remedies)
{
    static const enum walk_end ends[] = {WALK_NO_RULE, WALK_BAD_RULE, WALK_NO_REGISTER,
                                         WALK_BAD_RETURN, WALK_NO_PROGRESS};
    AUTO(profile_deinit) struct profile profile;
    profile_init(&profile);
    profile.is_finished = true;
    vector_push(&profile.metrics, metric_samples);
    vector_push(&profile.binaries, (struct profile_binary){.path = "prog"});
    vector_push(&profile.frames, (struct profile_frame){0});
    profile_add_line(&profile, 0, "f", "", 0);
    vector_push(&profile.nodes, (struct profile_node){.parent = PROFILE_NO_NODE});
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        vector_push(&profile.endings, (struct profile_ending){ending_of_walk(ends[i]), ""});
        vector_push(&profile.samples, (struct profile_sample){.weight = 100, .ending = i + 1});
    }
    AUTO(trust_deinit) struct trust trust;
    trust_init(&trust, &profile);
    AUTO(caveats_deinit) struct caveats caveats;
    caveats_init(&caveats, &profile, &trust, FRAMES_ALL);
    assert_int_equal(caveats.all.count, COUNT_OF(ends));
    VECTOR_EACH(caveat, &caveats.all)
        assert_string_not_equal(caveat->remedy, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernel_explains_unseen_time_only_if_it_was_not_sampled),
        cmocka_unit_test(unseen_time_goes_only_to_causes_that_can_account_for_it),
        cmocka_unit_test(rounding_is_not_unseen_time),
        cmocka_unit_test(faults_in_unwind_information_have_remedies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
