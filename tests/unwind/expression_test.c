#include "support/unit.h"

#include <dwarf.h>
#include <elf.h>

#include "arch/perf_registers.h"
#include "unwind/expression.h"

#define CODE(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

enum { STACK = 0x7000, BIAS = 0x500, PC = 0x123 };

static enum walk_end run_on(uint16_t machine, const uint8_t *code, size_t size, uint64_t *value)
{
    static const struct {
        uint16_t halves[4];
        uint64_t word;
    } stack = {{0x7788, 0x5566, 0x3344, 0x1122}, 42};
    struct memory memory = {STACK, sizeof stack, (const uint8_t *)&stack};
    struct registers registers = {PC, .known = 1 << 7, .value[7] = STACK};
    struct rule rule = {RULE_EXPRESSION, .expression = code, .expression_size = size};
    return expression_evaluate(&(struct step){arch_for_machine(machine), &registers, &memory, BIAS},
                               &rule, NULL, value);
}

static enum walk_end run(const uint8_t *code, size_t size, uint64_t *value)
{
    return run_on(EM_X86_64, code, size, value);
}

static void gives(int64_t expected, const uint8_t *code, size_t size)
{
    uint64_t value;
    assert_int_equal(run(code, size, &value), WALK_ONWARD);
    assert_int_equal(value, expected);
}

static void fails(enum walk_end expected, const uint8_t *code, size_t size)
{
    assert_int_equal(run(code, size, &(uint64_t){0}), expected);
}

TEST(constants_registers_and_memory)
{
    gives(255, CODE(DW_OP_const1u, 0xff));
    gives(-2, CODE(DW_OP_const2s, 0xfe, 0xff));
    gives(0x80000000, CODE(DW_OP_const4u, 0, 0, 0, 0x80));
    gives(-129, CODE(DW_OP_consts, 0xff, 0x7e, DW_OP_nop));
    gives(BIAS + 1, CODE(DW_OP_addr, 1, 0, 0, 0, 0, 0, 0, 0));
    gives(PC - 1, CODE(DW_OP_breg16, 0x7f));
    gives(42, CODE(DW_OP_bregx, 7, 8, DW_OP_deref));
    gives(0x7788, CODE(DW_OP_reg7, DW_OP_deref_size, 2));
}

TEST(operands_have_the_byte_order_of_the_file_and_memory_that_of_the_host)
{
    uint64_t value;
    assert_int_equal(run_on(EM_S390, CODE(DW_OP_const2u, 0x70, 8, DW_OP_deref), &value),
                     WALK_ONWARD);
    assert_int_equal(value, 42);
}

TEST(arithmetic_is_signed_where_dwarf_says_so)
{
    static const struct {
        uint8_t code;
        int64_t result; /* of -7 and 2 */
    } cases[] = {
        {DW_OP_plus, -5},
        {DW_OP_minus, -9},
        {DW_OP_mul, -14},
        {DW_OP_div, -3},
        {DW_OP_mod, 1},
        {DW_OP_and, 0},
        {DW_OP_or, -5},
        {DW_OP_xor, -5},
        {DW_OP_shl, -28},
        {DW_OP_shra, -2},
        {DW_OP_shr, (UINT64_MAX >> 2) - 1},
        {DW_OP_eq, 0},
        {DW_OP_ne, 1},
        {DW_OP_lt, 1},
        {DW_OP_le, 1},
        {DW_OP_gt, 0},
        {DW_OP_ge, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        gives(cases[i].result, CODE(DW_OP_const1s, 0xf9, DW_OP_lit2, cases[i].code));
    gives(9, CODE(DW_OP_lit4, DW_OP_neg, DW_OP_abs, DW_OP_plus_uconst, 5));
    gives(-1, CODE(DW_OP_lit0, DW_OP_not));
}

TEST(the_stack_and_branches)
{
#define ONE_TWO_THREE DW_OP_lit1, DW_OP_lit2, DW_OP_lit3
    gives(2, CODE(ONE_TWO_THREE, DW_OP_rot));
    gives(3, CODE(ONE_TWO_THREE, DW_OP_rot, DW_OP_drop, DW_OP_drop));
    gives(1, CODE(ONE_TWO_THREE, DW_OP_swap, DW_OP_minus));
    gives(2, CODE(ONE_TWO_THREE, DW_OP_over));
    gives(1, CODE(ONE_TWO_THREE, DW_OP_pick, 2));
    gives(6, CODE(ONE_TWO_THREE, DW_OP_dup, DW_OP_plus));
    gives(2, CODE(ONE_TWO_THREE, DW_OP_bra, 1, 0, DW_OP_lit9));
    gives(9, CODE(DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit9));
    gives(1, CODE(DW_OP_lit1, DW_OP_skip, 1, 0, DW_OP_lit9));
}

TEST(faults_say_what_was_missing)
{
    fails(WALK_NO_REGISTER, CODE(DW_OP_breg3, 0));
    fails(WALK_UNREADABLE, CODE(DW_OP_breg7, 9, DW_OP_deref));
    fails(WALK_BAD_RULE, CODE(DW_OP_lit1, DW_OP_plus));
    fails(WALK_BAD_RULE, CODE(DW_OP_lit1, DW_OP_lit0, DW_OP_div));
    fails(WALK_BAD_RULE, CODE(DW_OP_skip, 0xfd, 0xff));
    fails(WALK_BAD_RULE, CODE(DW_OP_lit1, DW_OP_skip, 1, 0));
    fails(WALK_BAD_RULE, CODE(DW_OP_lit1, DW_OP_call_frame_cfa));
}

TEST(random_expressions_end)
{
    uint64_t seed = 4;
    size_t successes = 0;
    for (int round = 0; round < 100000; round++) {
        uint8_t code[12] = {DW_OP_breg7, 0, DW_OP_const1s, 0xff};
        for (size_t i = 4; i < sizeof code; i++)
            code[i] = random_below(&seed, DW_OP_lit8);
        enum walk_end end = run(code, 4 + random_below(&seed, 9), &(uint64_t){0});
        assert_true(end == WALK_ONWARD || end == WALK_BAD_RULE || end == WALK_UNREADABLE);
        successes += end == WALK_ONWARD;
    }
    assert_true(successes > 10000);
}

/* VG is 46 in the ABI's DWARF numbers, and in the kernel's asm/perf_regs.h too. */
#define TIMES_VG(factor) DW_OP_bregx, 46, 0, DW_OP_lit0 + (factor), DW_OP_mul

static struct rule rule_of(enum rule_kind kind, const uint8_t *code, size_t size)
{
    return (struct rule){kind, .expression = code, .expression_size = size};
}

TEST(a_perf_sample_may_give_the_length_of_a_vector)
{
    struct registers registers = {0};
    struct step step = {arch_for_machine(EM_AARCH64), &registers};
    struct rule rule = rule_of(RULE_EXPRESSION, CODE(TIMES_VG(24)));
    uint64_t value;
    for (unsigned bit = 0; bit < 46; bit++)
        perf_register_set(step.arch, &registers, bit, 1);
    assert_int_equal(expression_evaluate(&step, &rule, NULL, &value), WALK_NO_REGISTER);
    perf_register_set(step.arch, &registers, 46, 4);
    assert_int_equal(expression_evaluate(&step, &rule, NULL, &value), WALK_ONWARD);
    assert_int_equal(value, 96);
}

static void folds_to(struct rule expected, struct rule rule)
{
    expression_fold(arch_for_machine(EM_AARCH64), 4, &rule);
    assert_true(rule_equal(&rule, &expected));
}

TEST(only_a_base_plus_a_constant_folds)
{
    folds_to(rule_sum(31, 16 + 96),
             rule_of(RULE_EXPRESSION, CODE(DW_OP_breg31, 16, TIMES_VG(24), DW_OP_plus)));
    folds_to(rule_load(BASE_CFA, -32, 0),
             rule_of(RULE_LOAD_EXPRESSION, CODE(TIMES_VG(8), DW_OP_minus)));
    struct rule aligned =
        rule_of(RULE_EXPRESSION, CODE(DW_OP_breg31, 0, DW_OP_const1s, -64, DW_OP_and));
    struct rule loaded = rule_of(RULE_EXPRESSION, CODE(DW_OP_breg29, 0, DW_OP_deref));
    folds_to(aligned, aligned);
    folds_to(loaded, loaded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_registers_and_memory),
        cmocka_unit_test(operands_have_the_byte_order_of_the_file_and_memory_that_of_the_host),
        cmocka_unit_test(arithmetic_is_signed_where_dwarf_says_so),
        cmocka_unit_test(the_stack_and_branches),
        cmocka_unit_test(faults_say_what_was_missing),
        cmocka_unit_test(random_expressions_end),
        cmocka_unit_test(a_perf_sample_may_give_the_length_of_a_vector),
        cmocka_unit_test(only_a_base_plus_a_constant_folds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
