/* Writes a snapshot for people, or as JSON. docs/internals/json.md describes the JSON. */
#pragma once

#include "analysis/select/folding.h"
#include "snapshot/snapshot.h"

void snapshot_print_text(FILE *stream, const struct snapshot *snapshot, enum frames_shown shown);
void snapshot_print_json(FILE *stream, const struct snapshot *snapshot, enum frames_shown shown);
