/* Each case is a few instructions, and what their author knows of the frame at one of them. */
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "arch/decoder.h"
#include "base/macros.h"
#include "infer/forward.h"

enum { BASE = 0x10000, RBP = 6, RSP = 7, SP = 31, R15 = 15, UNDECIDED = 0xff, IN_REGISTER = 1 };

static const struct example { // NOLINT(clang-analyzer-optin.performance.Padding): in reading order
    const char *name;
    uint16_t machine;
    const char *code; /* in hexadecimal; a | marks the address, and a < a return address */
    uint8_t cfa_base;
    int cfa_offset, return_offset;
} examples[] = {
    {"a bare loop", EM_X86_64, "|ffc9 75fc c3", RSP, 8, -8},
    {"a prologue", EM_X86_64, "55 |4889e5 ffd7 c9 c3", RSP, 16, -8},
    {"a frame pointer", EM_X86_64, "ffd7 <c9 c3", RBP, 16, -8},
    {"data in rbp", EM_X86_64, "ffd7 <4883c410 5d c3", RSP, 32, -8},
    {"dropped arguments", EM_X86_64, "|c9 59 488d24c4 51 c3", RBP, 16, -8},
    {"a call that does not return", EM_X86_64, "|7403 ffd0 c3 5b c3", RSP, 16, -8},
    {"the next function", EM_X86_64, "ffd0 <55 4889e5 5d c3", UNDECIDED},
    {"the next function, which calls", EM_X86_64, "ffd0 <55 ffd0 5d c3", UNDECIDED},
    {"the next leaf", EM_X86_64, "ffd0 <90 31c0 c3", UNDECIDED},
    {"a call without a frame", EM_X86_64, "ffd0 <ffc0 c3", RSP, 8, -8},
    {"no call", EM_X86_64, "9090 <5b c3", UNDECIDED},
    {"an endless loop", EM_X86_64, "|ffc0 ebfc", UNDECIDED},
    {"an interpreter's variable", EM_X86_64, "|488b45f0 ffe0", RBP, 16, -8},
    {"a tail call", EM_X86_64, "|4883c420 5d ffe0", RSP, 48, -8},
    {"a jump by return", EM_X86_64, "|50 c3", UNDECIDED},
    {"another stack", EM_X86_64, "|488b26 c3", UNDECIDED},
    {"aarch64: a leaf", EM_AARCH64, "|ff430091 c0035fd6", SP, 16, IN_REGISTER},
    {"aarch64: a frame", EM_AARCH64, "00003fd6 <fd7bc2a8 c0035fd6", SP, 32, -24},
    {"aarch64: a lost link", EM_AARCH64, "00003fd6 <c0035fd6", UNDECIDED},
    {"s390x: a leaf", EM_S390, "|07fe", R15, 160, IN_REGISTER},
    {"s390x: a frame", EM_S390, "0de1 <a7fb00a0 e3e0f0700004 07fe", R15, 320, -48},
};

struct bytes {
    uint8_t all[64];
    size_t size;
};

static size_t read_code(void *context, uint64_t address, uint8_t *out, size_t size)
{
    const struct bytes *bytes = context;
    if (address - BASE >= bytes->size)
        return 0;
    size = MIN(size, bytes->size - (address - BASE));
    memcpy(out, bytes->all + (address - BASE), size);
    return size;
}

static bool find_no_row(void *context, uint64_t address, struct row *row)
{
    (void)context, (void)address, (void)row;
    return false;
}

static struct code_address parse(const char *text, struct bytes *bytes)
{
    struct code_address address = {0};
    for (; *text; text++) {
        if (*text == '|' || *text == '<') {
            address = (struct code_address){BASE + bytes->size, *text == '<'};
        } else if (*text != ' ') {
            bytes->all[bytes->size++] = strtoul((char[]){text[0], text[1], 0}, NULL, 16);
            text++;
        }
    }
    return address;
}

static void infers_the_frame(void **state)
{
    const struct example *example = *state;
    struct bytes bytes = {0};
    struct forward_code code = {arch_for_machine(example->machine), read_code, find_no_row, &bytes};
    if (!decoder_for(code.arch))
        skip();
    struct row row;
    bool is_decided = forward_infer(&code, parse(example->code, &bytes), &row) >= FORWARD_FRAMED;
    assert_int_equal(is_decided, example->cfa_base != UNDECIDED);
    if (!is_decided)
        return;
    struct rule cfa = rule_sum(example->cfa_base, example->cfa_offset);
    struct rule found = row_rule(&row, row.return_column);
    struct rule saved = rule_load(BASE_CFA, example->return_offset, 0);
    assert_true(rule_equal(&row.cfa, &cfa));
    assert_true(example->return_offset == IN_REGISTER ? found.kind == RULE_SAME
                                                      : rule_equal(&found, &saved));
}

int main(void)
{
    struct CMUnitTest tests[COUNT_OF(examples)];
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        tests[i] = (struct CMUnitTest){examples[i].name, infers_the_frame,
                                       .initial_state = (void *)&examples[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
