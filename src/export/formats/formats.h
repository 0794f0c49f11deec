/* The writers behind the table of formats, one in each file. */
#pragma once

#include "export/export.h"

struct error *export_callgrind(FILE *stream, const struct export_source *source);
struct error *export_chrome(FILE *stream, const struct export_source *source);
struct error *export_firefox(FILE *stream, const struct export_source *source);
struct error *export_folded(FILE *stream, const struct export_source *source);
struct error *export_html(FILE *stream, const struct export_source *source);
struct error *export_pprof(FILE *stream, const struct export_source *source);
struct error *export_speedscope(FILE *stream, const struct export_source *source);
struct error *export_svg(FILE *stream, const struct export_source *source);
