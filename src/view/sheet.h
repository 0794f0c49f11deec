/* A pane of text that scrolls. */
#pragma once

#include "view/pane.h"

struct sheet;

/* `write` is called for each picture. */
struct pane *sheet_pane(void (*write)(struct sheet *sheet, struct scene *scene));

/* Adds a paragraph, and wraps it to stand clear of the lead. */
void sheet_add(struct sheet *sheet, unsigned lead_look, const char *lead, unsigned look,
               const char *text);

/* Adds an empty line, unless it would be the first, and a heading. */
void sheet_add_heading(struct sheet *sheet, const char *text);
