#include "analysis/figures.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"

PRINTF_LIKE(1) static struct figure figure_of(const char *format, ...)
{
    struct figure figure;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(figure.text, sizeof figure.text, format, arguments);
    va_end(arguments);
    return figure;
}

struct figure figure_count(uint64_t count)
{
    if (count < 1000)
        return figure_of("%" PRIu64, count);
    return figure_of("%s,%03" PRIu64, figure_count(count / 1000).text, count % 1000);
}

struct figure figure_duration(uint64_t ns)
{
    if (ns >= SECOND)
        return figure_of("%.2f s", (double)ns / SECOND);
    return figure_of("%.*f ms", ns < 10 * MILLISECOND, (double)ns / MILLISECOND);
}

struct figure figure_percent(uint64_t part, uint64_t whole)
{
    if (!part)
        return (struct figure){"0%"};
    if (part >= whole)
        return (struct figure){"100%"};
    double percent = 100.0 * (double)part / (double)whole;
    if (percent < 0.05)
        return (struct figure){"<0.1%"};
    return percent >= 99.95 ? (struct figure){">99.9%"} : figure_of("%.1f%%", percent);
}
