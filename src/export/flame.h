/* Draws a tree as a flame graph in SVG: a still picture, with no script. Each box has a title,
 * which viewers show under the pointer. */
#pragma once

#include "analysis/tree/tree.h"

enum flame_style { FLAME_PLAIN, FLAME_BOLD, FLAME_WARNING };

/* Set the first four and zero the rest. All text must be printable. */
struct flame {
    const struct tree *tree;
    uint32_t (*color)(const void *context, uint32_t node); /* as 0xRRGGBB */
    char *(*title)(const void *context, uint32_t node);    /* the result is freed */
    const void *context;
    VECTOR(struct flame_caption) captions;
};

/* Adds a line above the graph, unless the text is empty. The text is copied. */
void flame_caption(struct flame *flame, enum flame_style style, const char *text);

/* Roughly how many bytes flame_write would write. */
uint64_t flame_size(const struct flame *flame);

void flame_write(FILE *stream, const struct flame *flame);

void flame_deinit(struct flame *flame);
