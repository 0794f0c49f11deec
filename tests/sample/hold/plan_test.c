#include "support/unit.h"

#include "base/macros.h"
#include "sample/hold/plan.h"

enum { KERNEL_COPY = 65528, FRAME = 2048, MOST_ROUNDS = 12, PARTS = 3 };

/* Runs of ordinary frames, with a huge frame or a change of stack between one and the next. */
struct layout {
    struct memory_span parts[PARTS];
    size_t count;
};

static struct layout random_layout(uint64_t *seed)
{
    struct layout layout = {.count = 1 + random_below(seed, PARTS)};
    uint64_t at = UINT64_C(0x7f0000000000);
    for (size_t i = 0; i < layout.count; i++) {
        uint64_t size = (uint64_t)FRAME << random_below(seed, 12);
        layout.parts[i] = (struct memory_span){.start = at, .end = at + size};
        at += size + (UINT64_C(1) << (20 + random_below(seed, 10)));
        at -= random_below(seed, 3) ? 0 : UINT64_C(1) << 40;
    }
    return layout;
}

/* Walks over what the plan would copy, and lets it learn. Returns whether the stack was whole. */
static bool walk_and_learn(struct hold_plan *plan, const struct layout *layout)
{
    uint64_t sp = layout->parts[0].start, last_sp = sp;
    struct memory_span spans[HOLD_SPANS];
    size_t count = hold_plan_spans(plan, sp, sp + KERNEL_COPY, spans);
    for (const struct memory_span *part = layout->parts; part < layout->parts + layout->count;
         part++) {
        for (uint64_t at = part->start; at < part->end; last_sp = at, at += FRAME) {
            bool is_copied = at - sp < KERNEL_COPY;
            for (size_t i = 0; i < count; i++)
                is_copied |= spans[i].start <= at && at < spans[i].end;
            if (!is_copied) {
                hold_plan_learn_miss(plan, &(struct hold_miss){sp, last_sp, at});
                return false;
            }
        }
    }
    hold_plan_learn_root(plan, last_sp);
    return true;
}

TEST(any_layout_is_learned_in_a_few_rounds_and_stays_learned)
{
    for (uint64_t seed = 0, next = 0; next < 2000; seed = ++next) {
        struct layout layout = random_layout(&seed);
        struct hold_plan plan = {0};
        for (int round = 0; !walk_and_learn(&plan, &layout); round++)
            assert_in_range(round, 0, MOST_ROUNDS);
        assert_true(walk_and_learn(&plan, &layout));
    }
}

TEST(a_stack_that_the_kernel_copies_whole_is_not_copied_again)
{
    struct hold_plan plan = {0};
    struct memory_span spans[HOLD_SPANS];
    assert_int_equal(hold_plan_spans(&plan, 1 << 20, (1 << 20) + KERNEL_COPY, spans), 1);
    hold_plan_learn_root(&plan, (1 << 20) + FRAME);
    assert_int_equal(hold_plan_spans(&plan, 1 << 20, (1 << 20) + KERNEL_COPY, spans), 0);
}

TEST(nor_are_many_small_stacks_in_one_heap)
{
    struct hold_plan plan = {0};
    struct memory_span spans[HOLD_SPANS];
    hold_plan_learn_root(&plan, 2 << 20);
    hold_plan_learn_root(&plan, 5 << 20);
    assert_int_equal(hold_plan_spans(&plan, 3 << 20, (3 << 20) + KERNEL_COPY, spans), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_is_learned_in_a_few_rounds_and_stays_learned),
        cmocka_unit_test(a_stack_that_the_kernel_copies_whole_is_not_copied_again),
        cmocka_unit_test(nor_are_many_small_stacks_in_one_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
