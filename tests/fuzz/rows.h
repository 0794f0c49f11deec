/* What the targets that read rows share. */
#pragma once

#include <elf.h>

#include "base/hash.h"
#include "base/memory.h"
#include "cfi/packed_writer.h"
#include "cfi/row_text.h"
#include "fuzz/fuzz.h"

static inline const struct arch *arch_by_byte(uint8_t byte)
{
    static const uint16_t machines[] = {EM_X86_64, EM_AARCH64, EM_S390};
    return arch_for_machine(machines[byte % COUNT_OF(machines)]);
}

/* A block of just that size, so that the sanitizer sees any read past it. */
static inline uint8_t *exact_copy(const uint8_t *bytes, size_t size)
{
    return memcpy(xmalloc(size), bytes, size);
}

static inline FILE *nowhere(void)
{
    static FILE *stream;
    if (!stream)
        stream = memory_check(fopen("/dev/null", "we"));
    return stream;
}

static inline void require_sound_row(const struct row *row)
{
    REQUIRE(row->start < row->end && row->return_column < REGISTER_LIMIT);
    REQUIRE(row->rule_count <= ROW_MAX_RULES && row->cfa.kind != RULE_SAME);
    for (unsigned i = 0; i < row->rule_count; i++) {
        REQUIRE(row->rules[i].kind != RULE_SAME && row->rules[i].column < REGISTER_LIMIT);
        REQUIRE(!i || row->rules[i - 1].column < row->rules[i].column);
    }
}

/* A thread in which every register and most of memory is known, and no two words are alike. */
struct any_thread {
    struct registers registers;
    struct memory memory;
    uint64_t word;
    struct step step;
};

static inline bool move_anywhere(struct memory *memory, uint64_t address, size_t size)
{
    uint64_t *word = memory->context;
    if (address % 64 == 1)
        return false;
    *word = hash_number(address);
    memory->start = address;
    memory->bytes = (const uint8_t *)word;
    return size <= sizeof *word;
}

static inline void any_thread_init(struct any_thread *thread, const struct arch *arch)
{
    thread->registers = (struct registers){.pc = 0x1234, .known = UINT32_MAX};
    for (unsigned i = 0; i < ARCH_WALKED_REGISTERS; i++)
        thread->registers.value[i] = i == arch->sp ? 0 : hash_number(i + 1) << 4;
    thread->memory = (struct memory){.move = move_anywhere, .context = &thread->word};
    thread->step = (struct step){arch, &thread->registers, &thread->memory};
}

/* Whether they lead to the same caller, however they are spelled. */
static inline bool have_same_effect(const struct arch *arch, const struct row *a,
                                    const struct row *b)
{
    struct any_thread thread;
    any_thread_init(&thread, arch);
    struct registers by_a, by_b;
    enum walk_end end_a = step_apply(&thread.step, a, &by_a);
    enum walk_end end_b = step_apply(&thread.step, b, &by_b);
    if (end_a != WALK_ONWARD || end_b != WALK_ONWARD)
        return MIN(end_a, WALK_NO_CODE) == MIN(end_b, WALK_NO_CODE);
    for (unsigned i = 0; i < ARCH_WALKED_REGISTERS; i++)
        if (by_a.known >> i & 1 && by_a.value[i] != by_b.value[i])
            return false;
    return by_a.pc == by_b.pc && by_a.known == by_b.known &&
           a->is_signal_frame == b->is_signal_frame;
}

/* Packs rows that are in order, and requires each to come back as it was. */
static inline void require_packs(const struct arch *arch, const struct row *rows, size_t count)
{
    AUTO(packed_writer_deinit) struct packed_writer writer = {arch};
    for (size_t i = 0; i < count; i++)
        packed_writer_add(&writer, &rows[i], (struct row_marks){.starts_function = i % 32 == 0});
    AUTO(buffer_deinit) struct buffer packed = {0};
    struct error *error = packed_writer_finish(&writer, &packed);
    if (error) {
        REQUIRE((rows[count - 1].end - rows[0].start) >> 48);
        error_free(error);
        return;
    }
    AUTO_FREE uint8_t *bytes = exact_copy(packed.bytes, packed.size);
    struct packed_table table;
    REQUIRE(packed_table_open(&table, bytes, packed.size) == PACKED_OK);
    for (size_t i = 0; i < count; i++) {
        struct row row;
        uint64_t start;
        REQUIRE(packed_table_find(&table, rows[i].end - 1, &row, &(enum row_origin){0}));
        REQUIRE(row.start == rows[i].start && row.end == rows[i].end);
        REQUIRE(row_same_rules(&row, &rows[i]));
        REQUIRE(packed_table_function_start(&table, row.start, &start));
        REQUIRE(start == rows[i - i % 32].start);
    }
}
