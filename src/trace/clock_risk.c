#include "trace/clock_risk.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/decoder.h"
#include "arch/host.h"
#include "arch/rewriter.h"
#include "base/map.h"
#include "base/range.h"

enum { DEEPEST_WRAPPER = 3, LONGEST_OPCODE = 2, NEARBY_BYTES = 256 };

/* What some code puts in its registers. */
enum telling_number { NUMBER_SECCOMP = 1 << 0, NUMBER_PRCTL = 1 << 1, NUMBER_NO_CLOCK = 1 << 2 };

struct search {
    struct binary *binary;
    const struct decoder *decoder;
    struct elf_bytes text;
    uint8_t number_register;
    bool has_own_prctl;
    VECTOR(struct finding) findings;
    struct map finding_numbers; /* by a function's start and depth */
};

struct operation {
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
};

static struct range text_range(const struct search *search)
{
    return (struct range){search->text.link_address, search->text.link_address + search->text.size};
}

static void decode(const struct search *search, uint64_t address, struct operation *operation)
{
    size_t offset = address - search->text.link_address;
    search->decoder->decode(search->text.bytes + offset, search->text.size - offset, address,
                            &operation->instruction, operation->effects);
}

static bool sets_constant(const struct operation *operation)
{
    const struct effect *effect = operation->effects;
    return operation->instruction.effect_count && effect->kind == EFFECT_SET &&
           effect->base == REGISTER_NONE;
}

static enum telling_number number_set_by(const struct operation *operation)
{
    switch (sets_constant(operation) ? operation->effects[0].offset : 0) {
    case PR_SET_SECCOMP:
    case PR_SET_TSC:
        return NUMBER_NO_CLOCK;
    case SYS_seccomp:
        return NUMBER_SECCOMP;
    case SYS_prctl:
        return NUMBER_PRCTL;
    default:
        return 0;
    }
}

/* Whether a system call after this operation is sure to be of another kind. */
static bool chooses_other_call(const struct search *search, const struct operation *operation,
                               bool was_other)
{
    if (sets_constant(operation) && operation->effects[0].reg == search->number_register)
        return !(number_set_by(operation) & (NUMBER_SECCOMP | NUMBER_PRCTL));
    for (unsigned i = 0; i < operation->instruction.effect_count; i++)
        was_other &= operation->effects[i].reg != search->number_register;
    return was_other && operation->instruction.control == CONTROL_NEXT &&
           !(operation->instruction.clobbered & register_bit(search->number_register));
}

static struct range function_around(const struct search *search, uint64_t address)
{
    struct range function, text = text_range(search);
    if (!binary_code_range(search->binary, address, &function.start, &function.end))
        function = (struct range){address, address + NEARBY_BYTES};
    return (struct range){MAX(function.start, text.start), MIN(function.end, text.end)};
}

/* What a function has, with those that it calls. */
struct finding {
    uint8_t own_numbers, callee_numbers; /* enum telling_number; the latter only one call deep */
    bool calls_kernel;                   /* in a way that may be prctl or seccomp */
};

static struct finding find_in(struct search *search, uint64_t address, unsigned depth);

// NOLINTBEGIN(misc-no-recursion): at most DEEPEST_WRAPPER deep
static struct finding read_function(struct search *search, struct range function, unsigned depth)
{
    struct finding finding = {0};
    struct operation operation;
    const struct instruction *instruction = &operation.instruction;
    bool is_other_call = false;
    for (uint64_t at = function.start; at < function.end; at += instruction->size) {
        decode(search, at, &operation);
        finding.own_numbers |= number_set_by(&operation);
        finding.calls_kernel |= instruction->is_system_call && !is_other_call;
        is_other_call = chooses_other_call(search, &operation, is_other_call);
        if (depth == DEEPEST_WRAPPER ||
            !(instruction_calls_directly(instruction) || instruction_jumps_directly(instruction)) ||
            range_holds(function, instruction->target) ||
            !range_holds(text_range(search), instruction->target))
            continue;
        struct finding callee = find_in(search, instruction->target, depth + 1);
        finding.callee_numbers |= callee.calls_kernel ? callee.own_numbers & NUMBER_PRCTL : 0;
        finding.calls_kernel |= callee.calls_kernel;
    }
    return finding;
}

static struct finding find_in(struct search *search, uint64_t address, unsigned depth)
{
    struct range function = function_around(search, address);
    uint64_t key = function.start * (DEEPEST_WRAPPER + 1) + depth;
    uint32_t number = map_get(&search->finding_numbers, key);
    if (number != MAP_ABSENT)
        return search->findings.items[number];
    struct finding finding = read_function(search, function, depth);
    map_set(&search->finding_numbers, key, search->findings.count);
    vector_push(&search->findings, finding);
    return finding;
}
// NOLINTEND(misc-no-recursion)

/* Judges the function, if the bytes at the address are a number that it puts in a register. */
static bool is_risky_at(struct search *search, uint64_t address)
{
    for (uint64_t at = address - 1;
         address - at <= LONGEST_OPCODE && range_holds(text_range(search), at); at--) {
        struct operation operation;
        decode(search, at, &operation);
        if (!number_set_by(&operation))
            continue;
        struct finding finding = find_in(search, at, 0);
        unsigned numbers = finding.calls_kernel ? finding.own_numbers | finding.callee_numbers : 0;
        search->has_own_prctl |= (numbers & NUMBER_PRCTL) != 0;
        return numbers & NUMBER_SECCOMP || numbers == (NUMBER_PRCTL | NUMBER_NO_CLOCK);
    }
    return false;
}

/* Decoding all of every library would take far longer than looking for the number's bytes. So would
 * memmem, which goes by the last two, and those are zeros, as in much of any code. */
static bool is_risky_with(struct search *search, uint32_t number)
{
    const uint8_t *bytes = search->text.bytes, *end = bytes + search->text.size;
    for (const uint8_t *at = bytes; (at = memchr(at, (uint8_t)number, end - at)); at++)
        if ((size_t)(end - at) >= sizeof number && memcmp(at, &number, sizeof number) == 0 &&
            is_risky_at(search, search->text.link_address + (at - bytes)))
            return true;
    return false;
}

static void search_deinit(struct search *search)
{
    vector_deinit(&search->findings);
    map_deinit(&search->finding_numbers);
}

static bool is_in_segment(struct binary *binary, const struct rewriter *rewriter,
                          struct elf_bytes text)
{
    AUTO(search_deinit)
    struct search search = {binary, decoder_for(host_arch), text, rewriter->call_number_register};
    return is_risky_with(&search, SYS_seccomp) || is_risky_with(&search, SYS_prctl) ||
           (search.has_own_prctl &&
            (is_risky_with(&search, PR_SET_SECCOMP) || is_risky_with(&search, PR_SET_TSC)));
}

bool clock_risk_is_in(struct binary *binary)
{
    struct elf_file *file = binary_file(binary);
    const struct rewriter *rewriter = rewriter_for(host_arch);
    if (file->arch != host_arch || !rewriter || !rewriter->has_fragile_clock)
        return false;
    VECTOR_EACH(segment, &file->segments) {
        const uint8_t *bytes = elf_file_map(file);
        uint64_t size = file->status.st_size, offset = segment->p_offset;
        if (bytes && segment->p_type == PT_LOAD && segment->p_flags & PF_X && offset < size &&
            is_in_segment(binary, rewriter,
                          (struct elf_bytes){bytes + offset, MIN(segment->p_filesz, size - offset),
                                             segment->p_vaddr}))
            return true;
    }
    return false;
}
