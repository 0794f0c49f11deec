/* run_instructions STEP RANDOM_COUNT <CODE
 *
 * Holds a decoder to the processor, or to its emulator: runs single instructions with random
 * registers, and prints each whose effects do not say what happened. It takes every STEPth
 * distinct instruction of the code, and then random ones. Built with the decoder's sources and
 * one of the headers in machines/. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/decoder.h"
#include "base/hash.h"

struct machine {
    uint64_t pc;
    uint64_t registers[REGISTER_NONE + 1];
};

static uint64_t next_random(void)
{
    static uint64_t seed = 1;
    uint64_t bits = hash_number(seed += 0x9e3779b97f4a7c15);
    bits = hash_number(bits ^ bits >> 29);
    return bits ^ bits >> 32;
}

#include MACHINE

/* Registers point into the data, and so do their sums. Nothing is within a branch of the code. */
enum { DATA = 1 << 20, DATA_SIZE = 32 << 20, PAGE = 4096, LONGEST = 8, MOST_TRIALS = 1 << 21 };
static uint8_t *const code_page = (uint8_t *)0x2000000000, *const code = code_page + PAGE / 2;

static struct trial {
    uint8_t bytes[LONGEST];
    bool is_compiled;
    enum { UNTRIED, FAULTED, RIGHT, UNKNOWN, WRONG } verdict;
} trials[MOST_TRIALS], *trial = trials, *last_trial = trials;

static struct instruction instruction;
static struct effect effects[INSTRUCTION_MAX_EFFECTS];
static struct machine expected;
static uint64_t uncertain; /* a bit for each register whose value is not predicted */
static struct {
    uint64_t *place, value;
} stores[INSTRUCTION_MAX_EFFECTS];
static size_t store_count;

static bool is_data(uint64_t address)
{
    return address >= DATA && address < DATA + DATA_SIZE - ARCH_WORD_SIZE;
}

static uint64_t narrow(uint64_t value, const struct effect *effect)
{
    unsigned unused = 64 - 8 * effect->size;
    return effect->is_signed ? (uint64_t)((int64_t)(value << unused) >> unused)
                             : value << unused >> unused;
}

static void predict(const struct effect *effect)
{
    uint64_t *registers = expected.registers, base = registers[effect->base], value = 0;
    uint64_t sum = base + registers[effect->index] * effect->scale + effect->offset;
    bool is_known = !(uncertain & (register_bit(effect->base) | register_bit(effect->index)));
    if (effect->kind == EFFECT_STORE && effect->reg != REGISTER_NONE && effect->size == 8 &&
        is_data(sum))
        stores[store_count++] = (__typeof__(*stores)){(uint64_t *)sum, registers[effect->reg]};
    if (effect->kind == EFFECT_STORE || effect->kind == EFFECT_COMPARE)
        return;
    if (effect->kind == EFFECT_LOAD) {
        is_known &= is_data(sum) && effect->size == ARCH_WORD_SIZE;
        memcpy(&value, is_known ? (void *)sum : &sum, sizeof value);
    } else {
        is_known &= effect->kind != EFFECT_SIGN;
        value = effect->kind == EFFECT_MASK ? base & effect->offset : narrow(sum, effect);
    }
    registers[effect->reg] = value;
    uncertain = (uncertain & ~register_bit(effect->reg)) | (uint64_t)!is_known << effect->reg;
}

static bool went_where_expected(uint64_t pc)
{
    if (pc == (uint64_t)code + instruction.size && instruction_continues(&instruction))
        return instruction.control != CONTROL_CALL || instruction.target == pc;
    if (!instruction.is_indirect)
        return instruction.control != CONTROL_NEXT && pc == instruction.target;
    return uncertain >> REGISTER_SCRATCH & 1 || pc == expected.registers[REGISTER_SCRATCH];
}

static bool is_as_expected(const struct machine *after)
{
    for (unsigned reg = 0; reg < DECODER.register_count; reg++)
        if (!((uncertain | instruction.clobbered) >> reg & 1) &&
            after->registers[reg] != expected.registers[reg])
            return false;
    for (size_t i = 0; i < store_count; i++)
        if (memcmp(stores[i].place, &stores[i].value, sizeof stores[i].value) != 0)
            return false;
    return went_where_expected(after->pc);
}

/* Whatever could make a system call, or never end, is left out. */
static bool prepare(void)
{
    memcpy(code, trial->bytes, LONGEST);
    DECODER.decode(code, LONGEST, (uint64_t)code, &instruction, effects);
    size_t size = machine_instruction_size(code);
    memset(code + size, 0, LONGEST - size);
    __builtin___clear_cache((char *)code, (char *)code + LONGEST);
    bool is_near = instruction.target - (uint64_t)code < size;
    if (machine_must_skip(code) || instruction.runs_another || is_near ||
        instruction.control == CONTROL_TRAP ||
        (instruction.control == CONTROL_INVALID && !trial->is_compiled))
        return false;
    expected.pc = (uint64_t)code;
    for (unsigned reg = 0; reg < TRACKED_REGISTERS; reg++)
        expected.registers[reg] = DATA + next_random() % (DATA / 16) * 16;
    return true;
}

static void report(void)
{
    size_t counts[WRONG + 1][2] = {0};
    for (trial = trials; trial < last_trial; trial++) {
        counts[trial->verdict][trial->is_compiled]++;
        if (trial->verdict < UNKNOWN)
            continue;
        printf("%s ", trial->verdict == WRONG ? "wrong" : "unknown");
        for (size_t i = 0; i < machine_instruction_size(trial->bytes); i++)
            printf("%02x", trial->bytes[i]);
        putchar('\n');
    }
    printf("right %zu %zu\n", counts[RIGHT][true], counts[RIGHT][false]);
    exit(EXIT_SUCCESS);
}

/* Each instruction is followed by zeros, or jumps to where no code is, and so ends in a signal. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    if (number != SIGUSR1) {
        struct machine after;
        machine_read(context, &after);
        after.pc = number == SIGILL ? (uint64_t)info->si_addr : after.pc;
        bool has_run = after.pc != (uint64_t)code && number != SIGFPE && number != SIGTRAP &&
                       (number == SIGILL || after.pc - (uint64_t)code_page >= PAGE);
        trial->verdict = !has_run                                 ? FAULTED
                         : instruction.control == CONTROL_INVALID ? UNKNOWN
                         : is_as_expected(&after)                 ? RIGHT
                                                                  : WRONG;
        trial++;
    }
    while (trial < last_trial && !prepare())
        trial++;
    if (trial == last_trial)
        report();
    machine_write(context, &expected);
    uncertain = store_count = 0;
    for (unsigned i = 0; i < instruction.effect_count; i++)
        predict(&effects[i]);
}

static bool is_new(const uint8_t *bytes, size_t size)
{
    static uint64_t seen[MOST_TRIALS];
    uint64_t key = 0;
    memcpy(&key, bytes, size);
    size_t slot = (hash_number(key ^ key >> 32) >> 32) % MOST_TRIALS;
    while (seen[slot] && seen[slot] != key)
        slot = (slot + 1) % MOST_TRIALS;
    bool was_empty = !seen[slot];
    seen[slot] = key;
    return was_empty;
}

static void add_compiled(size_t step)
{
    uint8_t bytes[LONGEST] = {0};
    for (size_t distinct = 0; fread(bytes, 2, 1, stdin) == 1;) {
        size_t size = machine_instruction_size(bytes);
        if (fread(bytes + 2, 1, size - 2, stdin) != size - 2 || !is_new(bytes, size) ||
            distinct++ % step)
            continue;
        last_trial->is_compiled = true;
        memcpy(last_trial++->bytes, bytes, size);
    }
}

static void map(void *address, size_t size, int protection)
{
    if (mmap(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) !=
        address)
        abort();
}

int main(int argc, char **argv)
{
    static const int signals[] = {SIGUSR1, SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP};
    static uint8_t stack[1 << 18];
    map(code_page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    map((void *)DATA, DATA_SIZE, PROT_READ | PROT_WRITE);
    for (uint64_t *word = (uint64_t *)DATA; word < (uint64_t *)(4 * DATA); word++)
        *word = next_random();
    add_compiled(atol(argv[argc - 2]));
    for (long left = atol(argv[argc - 1]); left > 0 && last_trial < trials + MOST_TRIALS; left--)
        machine_invent(last_trial++->bytes);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(
            signals[i],
            &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);
    return raise(SIGUSR1);
}
