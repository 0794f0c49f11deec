/* Instructions that have been decoded once. An analysis of a whole file reads each of them several
 * times: for references, in its function, as a callee's, and for the parts that were split off. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "arch/effect.h"
#include "base/range.h"

struct decoded {
    struct instruction instruction;
    struct effect effects[];
};

/* Zeroed, it has none and takes none. Threads may add at once, if at different addresses. */
struct decoded_text {
    uint64_t start, size; /* of the code that it has room for */
    uint32_t *places;     /* in `words`, by each byte of that; 0 where it has no instruction */
    uint64_t *words;
    size_t capacity;
    _Atomic size_t used;
};

/* One thread's way to add instructions. Set `text` and zero the rest. */
struct decoded_writer {
    struct decoded_text *text;
    size_t next, end; /* of the words that it has to itself */
};

/* Makes room for the first few megabytes of the range. */
void decoded_text_init(struct decoded_text *text, struct range range);
void decoded_text_deinit(struct decoded_text *text);

/* Where to decode the instruction at an address, or NULL if it cannot be kept. */
struct decoded *decoded_writer_begin(struct decoded_writer *writer, uint64_t address);

/* Keeps what was decoded there. */
static inline void decoded_writer_keep(struct decoded_writer *writer, uint64_t address,
                                       const struct decoded *decoded)
{
    writer->text->places[address - writer->text->start] = writer->next;
    writer->next += (sizeof *decoded + decoded->instruction.effect_count * sizeof(struct effect)) /
                    sizeof(uint64_t);
}

/* NULL if it has none there. Room for INSTRUCTION_MAX_EFFECTS may be read. */
static inline const struct decoded *decoded_text_at(const struct decoded_text *text,
                                                    uint64_t address)
{
    uint64_t offset = address - text->start;
    uint32_t place = offset < text->size ? text->places[offset] : 0;
    return place ? (const struct decoded *)&text->words[place] : NULL;
}
