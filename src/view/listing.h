/* The rows in which an annotation's lines and instructions are shown. */
#pragma once

#include "analysis/code/annotation.h"
#include "view/list.h"

/* With neither a line nor an instruction, it is a heading or a remark. */
struct listing_row {
    const struct annotated_line *line;
    const struct annotated_instruction *instruction;
    const char *text;
    unsigned look;
    const char *path; /* with the number, the line that it is or that it comes from */
    uint32_t number;
};

struct listing {
    VECTOR(struct listing_row) rows;
    struct list list;
    const struct annotation *annotation;
};

/* These replace the rows, and keep the cursor. The annotation must outlive them. */
void listing_of_lines(struct listing *listing, const struct annotation *annotation);
void listing_of_code(struct listing *listing, const struct annotation *annotation);

/* Marks the rows that belong to `other`, a row of the other listing or NULL. */
void listing_draw(struct listing *listing, struct area area, const struct listing_row *other,
                  bool has_focus);

/* NULL if there are no rows. */
const struct listing_row *listing_cursor(const struct listing *listing);

/* Moves to the costliest row of the same line as `other`; of all, if that is NULL. */
void listing_go_to_costliest(struct listing *listing, const struct listing_row *other);

/* To the next row by cost, or the one before. */
void listing_step_by_cost(struct listing *listing, bool goes_back);
