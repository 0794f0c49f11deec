/* Inference, whole and lazy, over a small image. The input is a machine's number, whether the image
 * is fixed, and in 16 bits each its address, the size of its code and the offset of its .eh_frame;
 * then a count of symbols, each one's distance from the last and its size; then the image. */
#include <elf.h>

#include "fuzz/fuzz.h"
#include "infer/function_list.h"
#include "infer/inference.h"
#include "infer/soundness.h"

enum { LAZY_QUESTIONS = 3 };

static void check_function(void *end_of_last, struct function *function, double progress)
{
    uint64_t *end = end_of_last;
    REQUIRE(*end <= function->start && function_is_sound(function));
    REQUIRE(progress > 0 && progress <= 1);
    *end = function->end;
}

static void infer_whole(const struct code *code)
{
    uint64_t end = 0;
    struct function_list *functions = function_list_new(code, 1);
    function_list_analyse_all(functions, check_function, &end);
    function_list_free(functions);
}

static void infer_lazily(const struct code *code)
{
    const struct code_bytes *text = code->text.items;
    struct inference *inference = inference_new(code);
    for (unsigned i = LAZY_QUESTIONS; i-- > 0;) {
        uint64_t address = text->start + (text->end - text->start) * i / LAZY_QUESTIONS, taken[4];
        struct row row;
        if (inference_row(inference, address, &row) == DECIDED)
            REQUIRE(row.start <= address && address < row.end);
        const struct function *function = inference_function(inference, address);
        REQUIRE(!function || function_is_sound(function));
        inference_taken_addresses(inference, address, taken, COUNT_OF(taken));
    }
    inference_free(inference);
}

static void read_symbols(struct cursor *input, uint64_t address, struct code *code)
{
    for (unsigned left = cursor_u8(input); left > 0 && cursor_left(input); left--) {
        uint64_t start = address + cursor_u16(input);
        address = start + cursor_u16(input);
        vector_push(&code->symbols, (struct range){start, address});
        address += address == start; /* no two start together */
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const uint16_t machines[] = {EM_X86_64, EM_AARCH64, EM_S390};
    static const struct cfi_table none;
    struct cursor input = cursor_over(bytes, size, false);
    const struct arch *arch = arch_for_machine(machines[cursor_u8(&input) % COUNT_OF(machines)]);
    AUTO(cfi_table_deinit) struct cfi_table table = {0};
    AUTO(code_deinit)
    struct code code = {
        .arch = arch,
        .decoder = decoder_for(arch),
        .is_fixed = cursor_u8(&input) & 1,
        .tables = {&table, &none},
        .is_readable = is_always_readable,
        .list_pointers = list_no_pointers,
    };
    uint64_t start = cursor_u16(&input), text_size = cursor_u16(&input);
    uint64_t frames_at = cursor_u16(&input);
    read_symbols(&input, start, &code);
    size = cursor_left(&input);
    if (!size || !text_size)
        return 0;

    vector_push(&code.loaded, (struct code_bytes){start, start + size, input.at});
    vector_push(&code.text, (struct code_bytes){start, start + MIN(text_size, size), input.at});
    if (frames_at < size) {
        struct cfi_section frames = {CFI_EH_FRAME, arch, input.at + frames_at, size - frames_at,
                                     start + frames_at};
        cfi_table_init(&table, &frames, NULL);
    }
    infer_whole(&code);
    infer_lazily(&code);
    return 0;
}
