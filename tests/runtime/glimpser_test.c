#include "runtime/reader/glimpser.h"

#include <stdio.h>

#include "arch/host.h"
#include "support/unit.h"

/* A made-up interpreter. A call's name and line tell all that it was described by. */
static struct {
    struct interpreted_call calls[GLIMPSE_MOST_CALLS + 1];
    size_t count, descriptions;
    int name_size;
} script;

enum { BAD_FUNCTION = 1 << 30, BIAS = 0x7000 };

static bool list_calls(struct glimpse *glimpse)
{
    for (size_t i = 0; i < script.count; i++)
        if (!glimpse_add(glimpse, &script.calls[i]))
            return false;
    return true;
}

static void name_call(const struct interpreted_call *call, struct runtime_frame *frame)
{
    snprintf(frame->function, sizeof frame->function, "%0*u", script.name_size,
             (unsigned)call->function);
    snprintf(frame->file, sizeof frame->file, "%u", (unsigned)call->stamp);
    frame->line = call->position;
}

static bool describe(struct glimpse *glimpse, const struct interpreted_call *call,
                     struct runtime_frame *frame)
{
    script.descriptions++;
    if (call->function == BAD_FUNCTION)
        peek_u8(glimpse->peek, 0);
    if (call->function)
        name_call(call, frame);
    return true;
}

static const struct interpreter interpreter = {list_calls, describe};
static const struct runtime runtime = {LANGUAGE_PYTHON, .interpreter = &interpreter};

/* Of two copies of the runtime. */
static struct glimpse_bytes take(int32_t pid)
{
    static struct glimpser glimpser;
    static struct glimpse_hints hints;
    static const struct glimpse_plan plan = {2, {{0, {&runtime}}, {BIAS, {&runtime}}}};
    struct glimpsed_thread thread = {
        host_arch, pid, pid, &(struct registers){0}, .memory = {NULL}, .hints = &hints};
    return glimpser_take(&glimpser, &plan, &thread);
}

static struct glimpse_view assert_true_part(struct glimpse_bytes glimpse, uint64_t load_bias)
{
    struct glimpse_view view;
    assert_true(glimpse_find_part(glimpse, LANGUAGE_PYTHON, load_bias, &view));
    for (size_t i = 0; i < view.call_count; i++) {
        struct glimpsed_call call;
        struct runtime_frame truth;
        memcpy(&call, view.calls + i * sizeof call, sizeof call);
        name_call(&script.calls[i], &truth);
        assert_int_equal(call.anchor, script.calls[i].anchor);
        assert_int_equal(call.is_hidden, !script.calls[i].function);
        if (call.is_hidden)
            continue;
        assert_string_equal(view.texts + call.text, truth.function);
        assert_string_equal(view.texts + call.text + strlen(truth.function) + 1, truth.file);
        assert_int_equal(call.line, truth.line);
    }
    return view;
}

static void make_up_calls(uint64_t *seed, size_t count, uint64_t variety)
{
    script.count = count;
    for (size_t i = 0; i < count; i++)
        script.calls[i] =
            (struct interpreted_call){random_below(seed, variety), random_below(seed, 3),
                                      random_below(seed, 3), random_next(seed)};
}

TEST(names_stay_true_while_its_memory_overflows)
{
    uint64_t seed = 1;
    script.name_size = 200;
    for (int round = 0; round < 200; round++) {
        make_up_calls(&seed, random_below(&seed, 300), round % 2 ? 5 : 5000);
        struct glimpse_bytes glimpse = take(1);
        for (uint64_t load_bias = 0; load_bias <= BIAS; load_bias += BIAS) {
            struct glimpse_view view = assert_true_part(glimpse, load_bias);
            assert_int_equal(view.end, GLIMPSE_WHOLE);
            assert_int_equal(view.call_count, script.count);
        }
    }
}

TEST(describes_a_call_once_for_each_process_and_runtime)
{
    script.count = 2;
    script.calls[0] = script.calls[1] = (struct interpreted_call){1, 2, 3};
    script.descriptions = 0;
    take(2);
    take(2);
    assert_int_equal(script.descriptions, 2);
    take(3);
    assert_int_equal(script.descriptions, 4);
}

TEST(says_when_there_are_too_many_calls_or_texts)
{
    uint64_t seed = 2;
    for (script.name_size = 1; script.name_size < RUNTIME_TEXT_SIZE; script.name_size += 1000) {
        make_up_calls(&seed, GLIMPSE_MOST_CALLS + 1, script.name_size * 2);
        struct glimpse_bytes glimpse = take(3 + script.name_size);
        struct glimpse_view view = assert_true_part(glimpse, 0);
        assert_int_equal(view.end, GLIMPSE_TOO_DEEP);
        assert_in_range(view.call_count, 200, GLIMPSE_MOST_CALLS);
        assert_int_equal(assert_true_part(glimpse, BIAS).end, GLIMPSE_TOO_DEEP);
    }
}

TEST(a_failed_peek_makes_it_unsound_each_time)
{
    script.count = 1;
    script.calls[0] = (struct interpreted_call){BAD_FUNCTION};
    for (int i = 0; i < 2; i++)
        assert_int_equal(assert_true_part(take(5), 0).end, GLIMPSE_UNSOUND);
}

TEST(a_part_of_damaged_bytes_lies_within_them)
{
    uint64_t seed = 3;
    script.name_size = 1;
    make_up_calls(&seed, 2, 5);
    struct glimpse_bytes whole = take(6);
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[512];
        memcpy(bytes, whole.bytes, whole.size);
        bytes[random_below(&seed, whole.size)] = random_magnitude(&seed);
        struct glimpse_bytes damaged = {bytes, whole.size - random_below(&seed, 2) * (round % 50)};
        struct glimpse_view view;
        if (!glimpse_find_part(damaged, LANGUAGE_PYTHON, BIAS, &view))
            continue;
        assert_ptr_equal(view.calls + view.call_count * sizeof(struct glimpsed_call), view.texts);
        assert_true((const uint8_t *)view.texts + view.text_size <= bytes + damaged.size);
        assert_memory_equal(view.texts + view.text_size - 2, "\0", 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_stay_true_while_its_memory_overflows),
        cmocka_unit_test(describes_a_call_once_for_each_process_and_runtime),
        cmocka_unit_test(says_when_there_are_too_many_calls_or_texts),
        cmocka_unit_test(a_failed_peek_makes_it_unsound_each_time),
        cmocka_unit_test(a_part_of_damaged_bytes_lies_within_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
