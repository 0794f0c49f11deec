/* A profile in pprof's format, for a caller that sends it instead of writing a file. */
#pragma once

#include "analysis/select/selection.h"
#include "base/buffer.h"

/* Not yet compressed. The caller owns the result. */
struct buffer pprof_pack(const struct selection *selection);

/* With gzip, as the format requires. The caller owns the result. */
struct buffer pprof_compress(const struct buffer *packed);
