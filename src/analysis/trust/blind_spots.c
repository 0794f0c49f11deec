#include "analysis/trust/blind_spots.h"

#include "analysis/words/figures.h"
#include "base/memory.h"

static const struct {
    const char *subject, *text;
} blind_spots[QUANTITY_KINDS] = {
    [QUANTITY_HEAP] = {"the heap", "blocks from mmap, a program's own pools, and Go's heap"},
    [QUANTITY_MAPPINGS] = {"mappings",
                           "those of the C library and the loader, bare system calls "
                           "(as in Go), and memory that is reserved first and opened by mprotect"},
    [QUANTITY_LOCKS] = {"locks", "bare futexes (as in Go and inside the C library), spin "
                                 "locks, and waits that never ended; locks that park their "
                                 "waiters, as Java's do, count as conditions"},
    [QUANTITY_IO] = {"I/O", "io_uring, mapped files, and bare system calls (as in Go)"},
};

const char *blind_spots_subject(const struct profile_metric *metric)
{
    return blind_spots[metric->quantity].subject;
}

char *blind_spots_text(const struct profile_metric *metric)
{
    const char *text = blind_spots[metric->quantity].text;
    if (metric->heap_interval <= 1)
        return xstrdup(text);
    return xformat("unsampled blocks of less than %s bytes, %s",
                   figure_count(metric->heap_interval).text, text);
}
