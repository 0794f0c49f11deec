/* Guessing at branches saves decoding. Decoding everything says whether it misses any. */
#include "infer/references.h"
#include "infer/subject.h"
#include "support/unit.h"

static bool has_reference(const struct references *references, const struct reference *wanted)
{
    const struct reference *found;
    struct range target = {wanted->target, wanted->target + 1};
    for (size_t left = references_into(references, target, &found); left--; found++)
        if (found->kind == wanted->kind &&
            (found->source == wanted->source || found->kind != REFERENCE_JUMP))
            return true;
    return false;
}

/* Returns how many references there are. */
static size_t compare(struct reference_search *guessing, struct reference_search *decoding,
                      const struct region *region, enum reference_kind kind)
{
    const struct references *guessed = reference_search_near(guessing, region, kind);
    const struct reference *truth;
    size_t count = 0;
    for (size_t left =
             references_into(reference_search_near(decoding, region, kind), region->range, &truth);
         left--; truth++) {
        count += truth->kind == kind;
        assert_true(truth->kind != kind || has_reference(guessed, truth));
    }
    return count;
}

TEST(every_jump_and_call_into_a_function_is_found)
{
    AUTO(subject_deinit) struct subject subject;
    subject_init(&subject, "/usr/lib/x86_64-linux-gnu/libgmp.so.10", WITH_CFI);
    struct decoder plain_decoder = *subject.code.decoder;
    assert_non_null(plain_decoder.guess_far_branches);
    plain_decoder.guess_far_branches = NULL;
    struct code plain = subject.code;
    plain.decoder = &plain_decoder;
    AUTO(regions_deinit) struct regions regions = {&subject.code}, plain_regions = {&plain};
    AUTO(reference_search_deinit)
    struct reference_search guessing = {&regions}, decoding = {&plain_regions};

    size_t jumps = 0, calls = 0;
    struct region region;
    VECTOR_EACH(text, &subject.code.text) {
        for (uint64_t at = text->start; at < text->end && regions_find(&regions, at, &region);
             at = region.range.end) {
            jumps += compare(&guessing, &decoding, &region, REFERENCE_JUMP);
            calls += compare(&guessing, &decoding, &region, REFERENCE_CALL);
        }
    }
    assert_true(jumps > 50 && calls > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_jump_and_call_into_a_function_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
