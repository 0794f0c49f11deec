/* Inference on bytes that are no code, on code that is damaged, and on code past the limits. */
#include "base/buffer.h"
#include "infer/function_list.h"
#include "infer/inference.h"
#include "infer/soundness.h"
#include "infer/subject.h"
#include "support/unit.h"

enum { START = 0x10000, NOP = 0x90, RET = 0xc3, PUSH_RBX = 0x53, POP_RBX = 0x5b };

static struct code code_over(const struct buffer *bytes)
{
    static const struct cfi_table none;
    const struct arch *arch = arch_for_machine(EM_X86_64);
    struct code code = {arch, decoder_for(arch), .tables = {&none, &none},
                        .is_readable = is_always_readable, .list_pointers = list_no_pointers};
    vector_push(&code.text, (struct code_bytes){START, START + bytes->size, bytes->bytes});
    vector_push(&code.loaded, code.text.items[0]);
    return code;
}

struct totals {
    uint64_t end; /* of the function before */
    size_t verdicts[VERDICT_FAULTY + 1];
    uint64_t digest; /* of all the rows */
};

static void check_function(void *context, struct function *function, double progress)
{
    struct totals *totals = context;
    assert_true(totals->end <= function->start && function_is_sound(function));
    assert_true(progress > 0 && progress <= 1);
    VECTOR_EACH(row, &function->rows)
        totals->digest =
            totals->digest * 31 + row->start + function->rules.items[row->first_rule].offset;
    totals->end = function->end;
    totals->verdicts[function->verdict]++;
}

static struct totals survey(const struct code *code, unsigned threads)
{
    struct totals totals = {0};
    struct function_list *functions = function_list_new(code, threads);
    function_list_analyse_all(functions, check_function, &totals);
    function_list_free(functions);
    return totals;
}

TEST(random_bytes_are_undecided_and_raise_no_finding)
{
    uint64_t seed = 1;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    while (bytes.size < 1 << 18)
        buffer_integer(&bytes, random_next(&seed), 8);
    static const uint16_t machines[] = {EM_X86_64, EM_AARCH64, EM_S390};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        AUTO(code_deinit) struct code code = code_over(&bytes);
        code.arch = arch_for_machine(machines[i]);
        code.decoder = decoder_for(code.arch);
        struct totals totals = survey(&code, 1);
        assert_int_equal(totals.verdicts[VERDICT_FAULTY], 0);
        assert_true(totals.verdicts[VERDICT_UNDECIDED] > 0);
    }
}

static void survey_damaged(const char *path)
{
    AUTO(subject_deinit) struct subject subject;
    subject_init(&subject, path, WITH_CFI);
    struct code_bytes *text = subject.code.text.items;
    VECTOR_EACH(part, &subject.code.text)
        text = part->end - part->start > text->end - text->start ? part : text;
    size_t size = text->end - text->start;
    AUTO_FREE uint8_t *copy = memcpy(xmalloc(size), text->bytes, size);
    text->bytes = copy;
    uint64_t seed = 2;
    for (unsigned round = 0; round < 8; round++) {
        for (size_t i = 0; i < size >> (12 - round); i++)
            copy[random_below(&seed, size)] = random_next(&seed);
        subject.code.tables[0] = round % 2 ? &subject.empty : &subject.eh_frame;
        struct totals alone = survey(&subject.code, 1), together = survey(&subject.code, 3);
        assert_memory_equal(alone.verdicts, together.verdicts, sizeof alone.verdicts);
        assert_int_equal(alone.digest, together.digest);
    }
}

TEST(damaged_code_gives_sound_results_on_any_number_of_threads)
{
    survey_damaged("/usr/lib/x86_64-linux-gnu/libz.so.1");
    survey_damaged("/usr/aarch64-linux-gnu/lib/libresolv.so.2");
    survey_damaged("/usr/s390x-linux-gnu/lib/libresolv.so.2");
}

/* Makes the bytes one function, and infers the row at its last but one. */
static enum undecided infer_near_end(const struct buffer *bytes, struct row *row)
{
    AUTO(code_deinit) struct code code = code_over(bytes);
    vector_push(&code.symbols, (struct range){START, START + bytes->size});
    struct inference *inference = inference_new(&code);
    enum undecided reason = inference_row(inference, START + bytes->size - 2, row);
    inference_free(inference);
    return reason;
}

static enum undecided infer_repeated(const void *unit, size_t size, size_t count, struct row *row)
{
    AUTO(buffer_deinit) struct buffer bytes = {0};
    buffer_integer(&bytes, PUSH_RBX, 1);
    while (count--)
        buffer_bytes(&bytes, unit, size);
    buffer_bytes(&bytes, (uint8_t[]){POP_RBX, RET}, 2);
    return infer_near_end(&bytes, row);
}

TEST(one_function_of_a_hundred_thousand_loops_is_decided)
{
    static const uint8_t loop[] = {0xff, 0xcb, 0x75, 0xfc}; /* 1: dec %ebx; jnz 1b */
    struct row row;
    assert_int_equal(infer_repeated(loop, sizeof loop, 100000, &row), DECIDED);
    assert_int_equal(row.cfa.offset, 16);
}

TEST(a_function_past_the_limit_is_undecided)
{
    struct row row;
    assert_int_equal(infer_repeated(&(uint8_t){NOP}, 1, 1000000, &row), UNDECIDED_TOO_LARGE);
}

TEST(small_functions_do_not_each_decode_a_huge_one)
{
    enum { HUGE_SIZE = 1 << 19, JUMP = 0xe9, JUMP_SIZE = 5, JUMPS = 1000 };
    AUTO(buffer_deinit) struct buffer bytes = {0};
    memset(buffer_extend(&bytes, HUGE_SIZE), NOP, HUGE_SIZE);
    bytes.bytes[0] = PUSH_RBX;
    buffer_bytes(&bytes, (uint8_t[]){POP_RBX, RET}, 2);
    for (unsigned i = 0; i < JUMPS; i++) {
        buffer_integer(&bytes, JUMP, 1);
        buffer_integer(&bytes, HUGE_SIZE + 1 - (bytes.size + JUMP_SIZE - 1), 4);
    }
    AUTO(code_deinit) struct code code = code_over(&bytes);
    assert_int_equal(survey(&code, 1).verdicts[VERDICT_UNDECIDED], JUMPS);
}

TEST(a_path_into_bytes_that_do_not_decode_leaves_the_function_undecided)
{
    static const uint8_t branch_over_data[] = {0x74, 0x01, 0x06}; /* jz 1f; .byte 6; 1: */
    struct row row;
    assert_int_equal(infer_repeated(branch_over_data, 3, 1, &row), UNDECIDED_UNDECODABLE);
}

TEST(a_return_at_the_wrong_depth_leaves_the_function_undecided)
{
    struct row row;
    assert_int_equal(infer_repeated(&(uint8_t){PUSH_RBX}, 1, 1, &row), UNDECIDED_UNBALANCED);
}

TEST(an_address_at_two_depths_has_no_row)
{
    static const uint8_t maybe_push[] = {0x74, 0x01, 0x50}; /* jz 1f; push %rax; 1: */
    struct row row;
    assert_int_equal(infer_repeated(maybe_push, 3, 1, &row), UNDECIDED_TWO_DEPTHS);
}

/* Adds a function that may jump to an offset. */
static void add_jumper(struct buffer *bytes, struct code *code, uint64_t *seed, size_t offset)
{
    enum { JUMP_IF_ZERO = 0x74 };
    size_t start = bytes->size, pushes = random_below(seed, 2);
    memset(buffer_extend(bytes, pushes), PUSH_RBX, pushes);
    buffer_bytes(bytes, (uint8_t[]){JUMP_IF_ZERO, offset - (bytes->size + 2)}, 2);
    memset(buffer_extend(bytes, pushes), POP_RBX, pushes);
    buffer_integer(bytes, RET, 1);
    vector_push(&code->symbols, (struct range){START + start, START + bytes->size});
}

TEST(jumps_into_the_middle_of_padding_give_rows_that_do_not_overlap)
{
    static const uint8_t endings[] = {0x00, NOP, RET, PUSH_RBX, POP_RBX, 0xcc, 0xe8};
    uint64_t seed = 3;
    for (unsigned round = 0; round < 3000; round++) {
        AUTO(buffer_deinit) struct buffer bytes = {0};
        AUTO(code_deinit) struct code jumpers = {0};
        buffer_bytes(&bytes, (uint8_t[]){0x0f, 0x1f, 0x44}, 3); /* a nop, once two bytes follow */
        while (bytes.size < 10)
            buffer_integer(&bytes, endings[random_below(&seed, COUNT_OF(endings))], 1);
        vector_push(&jumpers.symbols, (struct range){START, START + bytes.size});
        for (unsigned i = 0; i < 3; i++)
            add_jumper(&bytes, &jumpers, &seed, random_below(&seed, 10));
        AUTO(code_deinit) struct code code = code_over(&bytes);
        VECTOR_EACH(symbol, &jumpers.symbols)
            vector_push(&code.symbols, *symbol);
        assert_int_equal(survey(&code, 1).end, START + bytes.size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_bytes_are_undecided_and_raise_no_finding),
        cmocka_unit_test(damaged_code_gives_sound_results_on_any_number_of_threads),
        cmocka_unit_test(one_function_of_a_hundred_thousand_loops_is_decided),
        cmocka_unit_test(a_function_past_the_limit_is_undecided),
        cmocka_unit_test(small_functions_do_not_each_decode_a_huge_one),
        cmocka_unit_test(a_path_into_bytes_that_do_not_decode_leaves_the_function_undecided),
        cmocka_unit_test(a_return_at_the_wrong_depth_leaves_the_function_undecided),
        cmocka_unit_test(an_address_at_two_depths_has_no_row),
        cmocka_unit_test(jumps_into_the_middle_of_padding_give_rows_that_do_not_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
