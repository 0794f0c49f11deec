#include "cli/arguments.h"

#include <sys/ioctl.h>

#include "cli/message.h"
#include "export/report/report.h"

unsigned argument_choice(const struct argp_state *state, const char *what, const char *argument,
                         const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(argument, names[i]) == 0)
            return i;
    char known[128] = "";
    for (size_t i = 0, size = 0; i < count && size < sizeof known; i++)
        size += snprintf(known + size, sizeof known - size, "%s%s", i ? ", " : "", names[i]);
    message_usage_error(state, "unknown %s '%s'; the choices are %s", what, argument, known);
}

uint32_t argument_limit(const struct argp_state *state, const char *flag, const char *argument)
{
    char *end;
    long long limit = strtoll(argument, &end, 10);
    if (end == argument || *end || limit < 0)
        message_usage_error(state, "%s takes a whole number, not '%s'", flag, argument);
    return limit ? MIN(limit, REPORT_NO_LIMIT) : REPORT_NO_LIMIT;
}

double argument_percent(const struct argp_state *state, const char *flag, const char *argument,
                        double most)
{
    char *end;
    double percent = strtod(argument, &end);
    if (end == argument || end[*end == '%'] || !(percent >= 0 && percent <= most))
        message_usage_error(state, "%s takes a percentage from 0 to %.0f, not '%s'", flag, most,
                            argument);
    return percent;
}

struct report_layout argument_default_layout(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return (struct report_layout){0};
    return (struct report_layout){
        .width = size.ws_col ? MAX(size.ws_col, ARGUMENT_MIN_WIDTH) : 0,
        .has_color = !*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0,
    };
}
