/* How the panes write a function and what it costs. */
#pragma once

#include "view/scene.h"

enum { COSTS_SHARE_WIDTH = 6 };

#define COSTS_NO_SELF UINT64_MAX /* for a caller in an inverted tree */

/* The colour of its kind, or that of a match. */
unsigned costs_look_of(const struct label *label, bool is_match);

/* A column with a share of the whole, which is blank for none. */
void costs_write_share(struct pen *pen, uint64_t part, uint64_t whole);

/* The width of the column of binaries, in a row of that width. */
int costs_place_width(int width);

/* The rest of a row: the name, and in the last columns its binary. */
void costs_write_name(struct pen *pen, const struct label *label, bool is_inlined, bool is_match,
                      int place_width);

/* One line with a function's whole name, its binary and its costs. */
void costs_write_summary(struct pen pen, struct scene *scene, const struct label *label,
                         uint64_t self, uint64_t total);
