/* Writes a snapshot for people, or as JSON. docs/stack.md describes both. */
#pragma once

#include "snapshot/snapshot.h"

void snapshot_print_text(FILE *stream, const struct snapshot *snapshot);
void snapshot_print_json(FILE *stream, const struct snapshot *snapshot);
