#include "import/units.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

static const struct {
    const char *names[4];
    struct import_unit unit;
} units[] = {
    {{"ns", "nanoseconds", "nanosecond"}, {UNIT_NANOSECONDS, 1}},
    {{"us", "microseconds", "microsecond", "µs"}, {UNIT_NANOSECONDS, MICROSECOND}},
    {{"ms", "milliseconds", "millisecond"}, {UNIT_NANOSECONDS, MILLISECOND}},
    {{"s", "seconds", "second"}, {UNIT_NANOSECONDS, SECOND}},
    {{"b", "bytes", "byte"}, {UNIT_BYTES, 1}},
    {{"kb", "kilobytes", "kilobyte"}, {UNIT_BYTES, 1 << 10}},
    {{"mb", "megabytes", "megabyte"}, {UNIT_BYTES, 1 << 20}},
};

struct import_unit import_unit_named(const char *name)
{
    size_t digits = strspn(name, "0123456789");
    uint64_t multiple = digits ? strtoull(name, NULL, 10) : 1;
    for (size_t i = 0; multiple && i < COUNT_OF(units); i++)
        for (size_t j = 0; j < COUNT_OF(units[i].names) && units[i].names[j]; j++)
            if (strcasecmp(name + digits, units[i].names[j]) == 0)
                return (struct import_unit){units[i].unit.unit,
                                            import_unit_convert(units[i].unit, multiple)};
    return (struct import_unit){UNIT_COUNT, 1};
}
