#include "analysis/words/figures.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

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

/* The units end with NULL. */
static struct figure scaled(uint64_t sum, uint64_t count, double step, const char *const *units)
{
    double value = (double)sum / (double)count;
    size_t unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= step;
    int decimals = unit == 0 && count == 1 ? 0 : (value < 9.995) + (value < 99.95);
    return figure_of("%.*f %s", decimals, value, units[unit]);
}

struct figure figure_mean_duration(uint64_t ns, uint64_t count)
{
    return scaled(ns, count, 1000, (const char *[]){"ns", "µs", "ms", "s", NULL});
}

struct figure figure_duration(uint64_t ns)
{
    return figure_mean_duration(ns, 1);
}

struct figure figure_size(uint64_t bytes)
{
    return scaled(bytes, 1, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

struct figure figure_in_unit(uint64_t amount, enum metric_unit unit)
{
    return unit == UNIT_NANOSECONDS ? figure_duration(amount)
           : unit == UNIT_BYTES     ? figure_size(amount)
                                    : figure_count(amount);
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
