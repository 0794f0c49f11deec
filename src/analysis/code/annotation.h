/* One function's source lines and instructions, with their costs.
 *
 * All text is printable, is never NULL unless marked, and lasts as long as the annotator; equal
 * names and paths are equal pointers. A trace knows costs only where calls are made: there, lines
 * and instructions have totals and calls, but no self cost. */
#pragma once

#include "analysis/code/occurrences.h"
#include "analysis/code/originals.h"

struct annotated_line {
    uint32_t number;  /* 0 for the cost that has no line */
    const char *text; /* NULL if the file is not shown */
    bool has_code;
    struct cost cost; /* what is inlined here is in the total, as a call would be */
};

/* The function's lines in one file. */
struct annotated_source {
    const char *path;     /* as the compiler gave it; "" for the cost that has no file */
    const char *found_at; /* or "", and then `fault` says why there is no text */
    const char *fault;
    uint64_t weight; /* the sum of its lines' totals */
    bool is_proven;  /* to be unchanged, by its contents; otherwise only its time says so */
    /* By number. With text, they include a few lines around and between those that have code. */
    VECTOR(struct annotated_line) lines;
};

struct annotated_instruction {
    uint64_t link_address;
    const char *text;  /* "" if the code is not shown: then only addresses with a cost are listed */
    const char *piece; /* the function or part that holds it, such as "parse.cold" */
    const struct place *places; /* outermost first; all but the first are inlined */
    uint32_t place_count;
    uint32_t depth;          /* which of the places is in the annotated function */
    uint32_t source;         /* which of the annotation's has the line of that place, or 0 */
    uint64_t target;         /* of a direct jump or call, or 0 */
    const char *target_name; /* "" for a jump within the piece */
    uint8_t size;            /* 0 if the code is not shown */
    bool is_call;
    bool is_jump_target; /* of a direct jump in the annotation */
    struct cost
        cost; /* its self cost is of the samples that stopped here, in whatever is inlined */
};

struct annotation {
    const char *name;
    const char *binary;     /* its path when it was recorded */
    enum language language; /* if it has one, that is its source file, and it has no instructions */
    bool is_inlined;        /* wherever it was seen */
    struct cost cost;
    VECTOR(struct annotated_source) sources; /* the heaviest first */
    /* By address: each copy of the function that has a cost, and the parts that those jump to. */
    VECTOR(struct annotated_instruction) instructions;
    const char *code_fault; /* why some or all of the code is not shown, or "" */
};

/* Keeps the binaries and source files that it has read, for the next function. */
struct annotator;

/* Both must outlive the annotator. With `reads_sources` false, no line has text. */
struct annotator *annotator_open(const struct selection *selection,
                                 const struct originals_options *options, bool reads_sources);

/* Accepts NULL. */
void annotator_close(struct annotator *annotator);

/* Of the profile's functions that have one annotation, the first. */
uint32_t annotator_first(const struct annotator *annotator, uint32_t function);

/* Initializes the annotation, for one of the profile's functions. It cannot fail: what is missing
 * or has changed is left out, and a fault says so. */
void annotator_annotate(struct annotator *annotator, uint32_t function,
                        struct annotation *annotation);

/* Roughly how many bytes it takes to write all of it out. */
uint64_t annotation_written_size(const struct annotation *annotation);

/* Accepts a zeroed annotation. */
void annotation_deinit(struct annotation *annotation);
