/* A large file's code, with its symbols and FDEs hidden, is divided into functions bit by bit. The
 * hidden FDEs say whether that is right. */
#include "cfi/program.h"
#include "infer/inference.h"
#include "infer/subject.h"
#include "support/unit.h"

static const char large_file[] = "/usr/lib/llvm-14/lib/libclang-cpp.so.14";

enum { PROBES = 400 };

struct fixture {
    struct subject subject;
    struct code bare;
    struct fde fdes[PROBES];
};

static void fixture_init(struct fixture *fixture)
{
    subject_init(&fixture->subject, large_file, WITHOUT_CFI);
    fixture->bare = fixture->subject.code;
    fixture->bare.symbols.count = 0;
    const struct cfi_table *table = &fixture->subject.eh_frame;
    for (size_t i = 0; i < PROBES; i++)
        assert_int_equal(
            cfi_table_fde(table, (i + 1) * table->count / (PROBES + 1), &fixture->fdes[i]), CFI_OK);
}

static void fixture_deinit(struct fixture *fixture)
{
    subject_deinit(&fixture->subject);
}

struct answer {
    uint64_t start;
    bool is_decided;
    struct rule cfa;
};

static uint64_t middle_of(const struct fde *fde)
{
    return fde->start + (fde->end - fde->start) / 2;
}

static struct answer ask(struct inference *inference, uint64_t address)
{
    struct answer answer = {0};
    struct row row;
    inference_function_start(inference, address, &answer.start);
    answer.is_decided = inference_row(inference, address, &row) == DECIDED;
    if (answer.is_decided)
        answer.cfa = row.cfa;
    return answer;
}

TEST(starts_and_rows_agree_with_the_hidden_fdes)
{
    AUTO(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    struct inference *inference = inference_new(&fixture.bare);
    size_t right_starts = 0, right_rows = 0;
    for (const struct fde *fde = fixture.fdes; fde < fixture.fdes + PROBES; fde++) {
        struct answer answer = ask(inference, middle_of(fde));
        struct row truth;
        assert_int_equal(cfi_fde_row(fde, middle_of(fde), &truth), CFI_OK);
        right_starts += answer.start == fde->start;
        right_rows += answer.is_decided && rule_equal(&answer.cfa, &truth.cfa);
        if (answer.is_decided && answer.cfa.base == truth.cfa.base)
            assert_true(rule_equal(&answer.cfa, &truth.cfa));
    }
    inference_free(inference);
    assert_in_range(right_starts, PROBES * 98 / 100, PROBES);
    assert_in_range(right_rows, PROBES * 95 / 100, PROBES);
}

TEST(answers_do_not_depend_on_what_was_asked_before)
{
    AUTO(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    struct inference *rising = inference_new(&fixture.bare),
                     *falling = inference_new(&fixture.bare);
    struct answer answers[PROBES];
    uint64_t first = fixture.fdes[0].start, step = 1009;
    for (size_t i = 0; i < PROBES; i++)
        answers[i] = ask(rising, first + i * step);
    for (size_t i = PROBES; i--;) {
        struct answer answer = ask(falling, first + i * step);
        assert_int_equal(answer.start, answers[i].start);
        assert_int_equal(answer.is_decided, answers[i].is_decided);
        assert_true(rule_equal(&answer.cfa, &answers[i].cfa));
    }
    inference_free(rising);
    inference_free(falling);
}

static const struct decoder *real_decoder;
static size_t decoded;

static void count_and_decode(const uint8_t *bytes, size_t size, uint64_t address,
                             struct instruction *instruction,
                             struct effect effects[INSTRUCTION_MAX_EFFECTS])
{
    decoded++;
    real_decoder->decode(bytes, size, address, instruction, effects);
}

TEST(an_answer_needs_little_of_the_file)
{
    enum { OF_ALL = 9000000 }; /* instructions, roughly */
    AUTO(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    real_decoder = fixture.bare.decoder;
    struct decoder counting = *real_decoder;
    counting.decode = count_and_decode;
    fixture.bare.decoder = &counting;
    struct inference *inference = inference_new(&fixture.bare);
    for (size_t i = 0; i < PROBES; i += PROBES / 10)
        ask(inference, middle_of(&fixture.fdes[i]));
    inference_free(inference);
    assert_in_range(decoded, 1, OF_ALL / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(starts_and_rows_agree_with_the_hidden_fdes),
        cmocka_unit_test(answers_do_not_depend_on_what_was_asked_before),
        cmocka_unit_test(an_answer_needs_little_of_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
