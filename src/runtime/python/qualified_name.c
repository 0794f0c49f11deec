#include "runtime/python/qualified_name.h"

#include "runtime/python/objects.h"
#include "runtime/reader/glimpser.h"

enum { IS_FUNCTION = 1 }; /* CO_OPTIMIZED: not the body of a module or a class */

/* Registers are saved above a frame's variables on some machines, and below them on others. The
 * anchor may also be that of the next loop inward or outward: see placing.c. */
enum { SEARCHED_ABOVE = 1536, SEARCHED_BELOW = 1024 };

static uint64_t name_in_object(struct glimpse *glimpse, uint64_t object, uint64_t code)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    if (peek_u64(peek, object + at->function.code) == code &&
        python_is_a(glimpse, object, PYTHON_FUNCTION))
        return peek_u64(peek, object + at->function.qualname);
    if (peek_u64(peek, object + at->generator.code) != code)
        return 0;
    for (enum python_type type = PYTHON_GENERATOR; type <= PYTHON_ASYNC_GENERATOR; type++)
        if (python_is_a(glimpse, object, type))
            return peek_u64(peek, object + at->generator.qualname);
    return 0;
}

/* For a word that may be anything. An object that has been freed has no references. */
static uint64_t name_in_word(struct glimpse *glimpse, uint64_t word, uint64_t code)
{
    if (word % 8 || glimpse_is_on_stack(glimpse, word))
        return 0;
    uint64_t name = peek_u64(glimpse->peek, word) ? name_in_object(glimpse, word, code) : 0;
    glimpse->peek->has_failed = false;
    return name;
}

uint64_t python_qualified_name(struct glimpse *glimpse, uint64_t code, uint64_t anchor)
{
    struct peek *peek = glimpse->peek;
    if (!(peek_u32(peek, code + python_offsets(glimpse)->code.flags) & IS_FUNCTION) ||
        peek->has_failed)
        return 0;
    uint64_t *object = glimpse_memo(glimpse, code), name = name_in_word(glimpse, *object, code);
    for (uint64_t step = 0; !name && step < SEARCHED_ABOVE + SEARCHED_BELOW; step += 8) {
        uint64_t slot = step < SEARCHED_ABOVE ? anchor + step : anchor + SEARCHED_ABOVE - step;
        *object = glimpse_is_on_stack(glimpse, slot) ? peek_u64(peek, slot) : 0;
        name = name_in_word(glimpse, *object, code);
    }
    return name;
}
