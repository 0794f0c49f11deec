/* Walks over made-up stacks, for the endings and the paths that real programs seldom reach. */
#include "support/unit.h"

#include <dwarf.h>

#include "arch/aarch64/aarch64.h"
#include "arch/x86_64/x86_64.h"
#include "unwind/walk.h"

enum { STACK = 0x70000, CODE = 0x1000 };

/* Each made-up function takes 16 bytes of code. */
enum function {
    PLAIN = CODE,
    SAVES_RBX = CODE + 0x10,
    BASED_ON_RBX = CODE + 0x20,
    FRAME_POINTER = CODE + 0x30,
    ROOT = CODE + 0x40,
    NO_ROW = CODE + 0x50,
    NOT_AFTER_CALL = CODE + 0x60,
    SIGNAL_STUB = CODE + 0x70,
    CODE_END = CODE + 0x80,
    UNSEEN_CODE = CODE_END,
    BAD_ADDRESS = CODE + 0x90,
};

#define IN(function) ((function) + 8)

static const struct code_region region = {CODE, CODE_END, .image = 1};
static struct rule_cache cache;
static struct walk_frame frames[8];
static struct frame_place places[COUNT_OF(frames)];
static size_t question_count;

static void find(void *context, uint32_t image, struct code_address address,
                 struct row_answer *answer)
{
    (void)context, (void)image;
    enum function function = code_address_inside(address) & ~0xfUL;
    question_count++;
    answer->verdict = function == ROOT             ? WALK_ROOT
                      : function == NO_ROW         ? WALK_NO_RULE
                      : function == NOT_AFTER_CALL ? WALK_BAD_RETURN
                                                   : WALK_ONWARD;
    answer->row =
        function == FRAME_POINTER ? *arch_x86_64.frame_pointer_row : *arch_x86_64.entry_row;
    if (function == FRAME_POINTER)
        answer->origin = ROW_FROM_FRAME_POINTER;
    if (function == BASED_ON_RBX)
        answer->row.cfa.base = X86_64_RBX;
    if (function == SIGNAL_STUB)
        answer->row.is_signal_frame = true;
    if (function == SAVES_RBX) {
        answer->row.cfa.offset = 16;
        row_set_rule(&answer->row, X86_64_RBX, rule_load(BASE_CFA, -16, 0));
    }
}

static bool is_bad_address(void *context, uint64_t address)
{
    (void)context;
    return address != UNSEEN_CODE;
}

/* Walks cold, warm, and with stack pointers, which must agree. Returns the number of frames. */
static size_t assert_walk(enum walk_end expected, uint64_t pc, const uint64_t *words, size_t size)
{
    struct walker walker = {&arch_x86_64, &cache, {find}, &region, 1, NULL, is_bad_address};
    struct registers registers = {pc, UINT16_MAX, {[X86_64_RSP] = STACK, [X86_64_RBP] = STACK}};
    struct memory memory = {STACK, size, (const uint8_t *)words};
    struct stack cold = {frames, .capacity = COUNT_OF(frames)}, warm = cold;
    rule_cache_clear(&cache);
    assert_int_equal(walk(&walker, &registers, &memory, &cold), expected);
    question_count = 0;
    assert_int_equal(walk(&walker, &registers, &memory, &warm), expected);
    assert_int_equal(question_count, 0);
    assert_int_equal(warm.count, cold.count);
    warm.places = memset(places, 0, sizeof places);
    assert_int_equal(walk(&walker, &registers, &memory, &warm), expected);
    assert_int_equal(warm.count, cold.count);
    return warm.count;
}

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})

TEST(callers_are_looked_up_inside_their_call)
{
    assert_int_equal(assert_walk(WALK_ROOT, PLAIN, WORDS(PLAIN + 0x10, IN(ROOT))), 3);
    assert_int_equal(frames[0].link_address, PLAIN);
    assert_int_equal(frames[1].link_address, PLAIN + 0xf);
}

TEST(a_register_that_quick_steps_forgot_is_recovered)
{
    assert_int_equal(assert_walk(WALK_ROOT, PLAIN,
                                 WORDS(IN(SAVES_RBX), STACK + 40, IN(PLAIN), IN(BASED_ON_RBX), 0,
                                       IN(PLAIN), IN(ROOT))),
                     6);
}

TEST(each_ending_has_its_name)
{
    assert_int_equal(assert_walk(WALK_ROOT, PLAIN, WORDS(0)), 1);
    assert_int_equal(assert_walk(WALK_NO_CODE, UNSEEN_CODE, WORDS(0)), 0);
    assert_int_equal(assert_walk(WALK_NO_RULE, PLAIN, WORDS(IN(NO_ROW))), 2);
    assert_int_equal(assert_walk(WALK_UNREADABLE, PLAIN, WORDS(IN(PLAIN), IN(PLAIN))), 3);
    assert_int_equal(assert_walk(WALK_BAD_RETURN, PLAIN, WORDS(IN(PLAIN), IN(NOT_AFTER_CALL))), 2);
    assert_int_equal(assert_walk(WALK_BAD_RETURN, PLAIN, WORDS(STACK)), 1);
    assert_int_equal(assert_walk(WALK_NO_PROGRESS, FRAME_POINTER, WORDS(STACK, IN(FRAME_POINTER))),
                     2);
}

TEST(a_zero_that_a_frame_pointer_finds_is_no_root)
{
    assert_int_equal(assert_walk(WALK_BAD_RETURN, FRAME_POINTER, WORDS(0, 0)), 1);
}

TEST(a_full_stack_is_whole_only_if_it_ends_at_a_root)
{
#define SIX IN(PLAIN), IN(PLAIN), IN(PLAIN), IN(PLAIN), IN(PLAIN), IN(PLAIN)
    assert_int_equal(assert_walk(WALK_ROOT, PLAIN, WORDS(SIX, IN(ROOT))), 8);
    assert_int_equal(assert_walk(WALK_TOO_DEEP, PLAIN, WORDS(SIX, IN(PLAIN), IN(ROOT))), 8);
}

TEST(each_frame_has_its_stack_pointer)
{
    assert_int_equal(assert_walk(WALK_ROOT, PLAIN, WORDS(IN(SAVES_RBX), 0, IN(PLAIN), IN(ROOT))),
                     4);
    const uint64_t expected[] = {STACK, STACK + 8, STACK + 24, STACK + 32};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(places[i].sp, expected[i]);
}

/* A signal's stub that pops one word leaves the stack as a call does. */
TEST(a_call_to_a_bad_address_leads_to_its_caller)
{
    assert_int_equal(assert_walk(WALK_ROOT, SIGNAL_STUB, WORDS(0, IN(PLAIN), IN(ROOT))), 4);
    assert_int_equal(assert_walk(WALK_ROOT, SIGNAL_STUB, WORDS(BAD_ADDRESS, IN(ROOT))), 3);
    assert_int_equal(frames[1].link_address, BAD_ADDRESS);
    assert_int_equal(frames[1].image, 0);
    assert_int_equal(places[1].sp, STACK + 8);
}

TEST(a_bad_address_without_a_sign_of_a_call_is_the_last_frame)
{
    assert_int_equal(assert_walk(WALK_NO_CODE, BAD_ADDRESS, WORDS(IN(ROOT))), 1); /* misaligned */
    assert_int_equal(assert_walk(WALK_NO_CODE, SIGNAL_STUB, WORDS(0, IN(NOT_AFTER_CALL))), 2);
    assert_int_equal(assert_walk(WALK_NO_CODE, SIGNAL_STUB, WORDS(0, 0)), 2);
    assert_int_equal(assert_walk(WALK_NO_CODE, SIGNAL_STUB, WORDS(0)), 2);
    assert_int_equal(assert_walk(WALK_NO_CODE, SIGNAL_STUB, WORDS(UNSEEN_CODE, IN(ROOT))), 1);
}

/* Every aarch64 function but the root has its return address on top of one scalable vector. */
static void find_scalable(void *context, uint32_t image, struct code_address address,
                          struct row_answer *answer)
{
    (void)context, (void)image;
    static const uint8_t cfa[] = {DW_OP_breg31, 8,         DW_OP_bregx, 46, 0,
                                  DW_OP_lit8,   DW_OP_mul, DW_OP_plus};
    answer->verdict = address.link_address == IN(ROOT) ? WALK_ROOT : WALK_ONWARD;
    answer->row = *arch_aarch64.entry_row;
    answer->row.cfa =
        (struct rule){RULE_EXPRESSION, .expression = cfa, .expression_size = sizeof cfa};
    row_set_rule(&answer->row, answer->row.return_column, rule_load(BASE_CFA, -8, 0));
}

static size_t assert_scalable_walk(enum walk_end expected, const uint64_t *words, size_t size)
{
    struct walker walker = {&arch_aarch64, &cache, {find_scalable}, &region, 1};
    struct registers registers = {PLAIN};
    registers_set(walker.arch, &registers, walker.arch->sp, STACK);
    struct memory memory = {STACK, size, (const uint8_t *)words};
    struct stack stack = {frames, .capacity = COUNT_OF(frames)};
    rule_cache_clear(&cache);
    assert_int_equal(walk(&walker, &registers, &memory, &stack), expected);
    return stack.count;
}

TEST(the_length_of_vectors_is_deduced_only_if_one_fits)
{
    assert_int_equal(assert_scalable_walk(WALK_ROOT, WORDS([4] = IN(PLAIN), [9] = IN(ROOT))), 3);
    assert_int_equal(assert_scalable_walk(WALK_NO_REGISTER, WORDS([4] = IN(PLAIN), [9] = 0)), 1);
    assert_int_equal(
        assert_scalable_walk(WALK_NO_REGISTER, WORDS([4] = IN(PLAIN), [8] = IN(ROOT), IN(ROOT))),
        1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_are_looked_up_inside_their_call),
        cmocka_unit_test(a_register_that_quick_steps_forgot_is_recovered),
        cmocka_unit_test(each_ending_has_its_name),
        cmocka_unit_test(a_zero_that_a_frame_pointer_finds_is_no_root),
        cmocka_unit_test(a_full_stack_is_whole_only_if_it_ends_at_a_root),
        cmocka_unit_test(each_frame_has_its_stack_pointer),
        cmocka_unit_test(a_call_to_a_bad_address_leads_to_its_caller),
        cmocka_unit_test(a_bad_address_without_a_sign_of_a_call_is_the_last_frame),
        cmocka_unit_test(the_length_of_vectors_is_deduced_only_if_one_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
