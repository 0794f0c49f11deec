/* The writers behind the table of formats, one in each file. */
#pragma once

#include "export/export.h"

void export_callgrind(FILE *stream, const struct export_source *source);
void export_chrome(FILE *stream, const struct export_source *source);
void export_firefox(FILE *stream, const struct export_source *source);
void export_folded(FILE *stream, const struct export_source *source);
void export_html(FILE *stream, const struct export_source *source);
void export_pprof(FILE *stream, const struct export_source *source);
void export_speedscope(FILE *stream, const struct export_source *source);
void export_svg(FILE *stream, const struct export_source *source);
