/* What a patch must not disturb: where the instructions of a file start, and every place that
 * control may reach other than from the instruction before. It errs toward too many such places,
 * which cost only a slower patch. */
#pragma once

#include "binary/elf/elf_file.h"
#include "infer/regions.h"

enum { SURVEY_MAX_BYTES = 1 << 30 }; /* from the first byte of code to the last */

/* Each byte of code has a set of these. */
enum mark {
    MARK_START = 1 << 0,   /* of an instruction */
    MARK_TARGET = 1 << 1,  /* control may come here from afar */
    MARK_CALLED = 1 << 2,  /* by a direct call */
    MARK_POINTED = 1 << 3, /* its address is in data, or an instruction takes it */
    MARK_SPARE = 1 << 4,   /* padding that never runs */
    MARK_PLAIN = 1 << 5,   /* a start in a function with an FDE, no indirect jump and no data */
    MARK_TAKEN = 1 << 6,   /* by a patch; the survey never sets it */
    MARK_CASE = 1 << 7,    /* a jump table seems to lead here */
};

/* A jump that goes backward or leaves its region. */
struct leap {
    uint64_t to, from;
    enum leap_kind {
        LEAP_ALWAYS,
        LEAP_CONDITIONAL,
        LEAP_INDIRECT, /* by a table or an exception; `from` is only the start of the region */
    } kind;
};

struct survey {
    const struct code *code;
    struct range span;
    uint8_t *marks;
    VECTOR(struct region) regions; /* by address, without padding */
    VECTOR(struct leap) leaps;     /* by `to` */
    VECTOR(uint64_t) landing_pads;
};

/* The code is that of the file, has some text, and must outlive the survey. */
void survey_init(struct survey *survey, const struct elf_file *file, const struct code *code);
void survey_deinit(struct survey *survey);

/* Whether the byte has any of the marks. Outside the code, it has none. */
static inline bool survey_has(const struct survey *survey, uint64_t address, unsigned marks)
{
    return range_holds(survey->span, address) &&
           survey->marks[address - survey->span.start] & marks;
}

static inline void survey_mark(struct survey *survey, uint64_t address, unsigned marks)
{
    if (range_holds(survey->span, address))
        survey->marks[address - survey->span.start] |= marks;
}

/* The region that holds the address, or NULL. */
const struct region *survey_region_at(const struct survey *survey, uint64_t address);

/* Sets `*first` to the leaps into a range, and returns how many there are. */
size_t survey_leaps_into(const struct survey *survey, struct range range,
                         const struct leap **first);
