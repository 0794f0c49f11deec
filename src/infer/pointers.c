#include "infer/pointers.h"

#include "base/search.h"
#include "base/sort.h"

enum { MOST_GUESSED_BYTES = 32 << 20, MOST_DECODED_BYTES = 4 << 20 };

/* In fixed code any number may be an address, and only decoding finds those. */
static bool can_guess(const struct code *code)
{
    return code->decoder->guess_taken_addresses && !code->is_fixed;
}

bool pointers_afford_file(const struct code *code)
{
    uint64_t size = 0;
    VECTOR_EACH(part, &code->loaded)
        size += part->end - part->start;
    return size <= (can_guess(code) ? MOST_GUESSED_BYTES : MOST_DECODED_BYTES);
}

static void add(void *context, uint64_t source, uint64_t target)
{
    struct pointers *pointers = context;
    if (code_text_at(pointers->code, target))
        vector_push(&pointers->list, (struct pointer){target, source});
}

static void add_from_data(void *pointers, uint64_t target)
{
    add(pointers, 0, target);
}

/* The range lies in one part of the text. */
static void read_code(struct pointers *pointers, struct range range)
{
    const struct code *code = pointers->code;
    const struct code_bytes *text = code_text_at(code, range.start);
    if (can_guess(code))
        return code->decoder->guess_taken_addresses(text->bytes + (range.start - text->start),
                                                    range.end - range.start, range.start, add,
                                                    pointers);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    struct pages pages = {0};
    for (uint64_t at = range.start; at < range.end; at += instruction.size) {
        code_decode(code, text, at, &instruction, effects);
        uint64_t taken = code_taken_address(code, &pages, &instruction, effects);
        if (taken)
            add(pointers, at, taken);
    }
}

/* A fixed file needs no relocations, so any word of its data may be a pointer. */
static void read_fixed_data(struct pointers *pointers, const struct code_bytes *part)
{
    uint64_t at = part->start + -part->start % ARCH_WORD_SIZE;
    for (struct cursor words = code_cursor(pointers->code, at);
         at < part->end && cursor_left(&words) >= ARCH_WORD_SIZE; at += ARCH_WORD_SIZE) {
        uint64_t word = cursor_u64(&words);
        if (!code_text_at(pointers->code, at))
            add_from_data(pointers, word);
    }
}

static void read_file(struct pointers *pointers)
{
    const struct code *code = pointers->code;
    VECTOR_EACH(text, &code->text)
        read_code(pointers, (struct range){text->start, text->end});
    code->list_pointers(code->owner, add_from_data, pointers);
    if (code->is_fixed)
        VECTOR_EACH(part, &code->loaded)
            read_fixed_data(pointers, part);
}

static void read_once(struct pointers *pointers)
{
    if (pointers->is_read)
        return;
    pointers->is_read = true;
    if (pointers->sources.end)
        read_code(pointers, pointers->sources);
    else
        read_file(pointers);
    vector_sort_by(&pointers->list, target);
}

bool pointers_lead_to(struct pointers *pointers, uint64_t address, struct range function,
                      bool counts_data)
{
    read_once(pointers);
    const struct pointer *list = pointers->list.items;
    for (size_t i = count_at_most(list, pointers->list.count, target, address);
         i-- && list[i].target == address;)
        if (list[i].source ? !range_holds(function, list[i].source) : counts_data)
            return true;
    return false;
}

void pointers_deinit(struct pointers *pointers)
{
    vector_deinit(&pointers->list);
}
