#include "record/doctor.h"

#include <string.h>

#include "base/memory.h"
#include "cli/command.h"

/* Ends the line that the caller has begun with the text's first. */
static void print_lines(char *text, const char *label)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        printf("%s%s\n", label, line);
        if (text)
            printf("%-22s ", "");
    }
}

int command_doctor(int argc, char **argv)
{
    static const struct argp argp = {
        .doc = "Show what this machine lets you record, and the remedy for what it does not.\v"
               "Exits with 1 if recording cannot work at all.\n\n"
               "Example:\n"
               "  backstay doctor && backstay record -- ./my-program"};
    static const char *const marks[] = {
        [HEALTH_GOOD] = "ok", [HEALTH_LIMITED] = "limited", [HEALTH_BLOCKED] = "BLOCKED"};
    argp_parse(&argp, argc, argv, 0, NULL, NULL);
    enum status status = STATUS_OK;
    for (const struct checkup *checkup = checkups; checkup->subject; checkup++) {
        struct diagnosis diagnosis = checkup->run();
        printf("%-8s %-13s ", marks[diagnosis.health], checkup->subject);
        print_lines(diagnosis.finding, "");
        if (diagnosis.remedy) {
            printf("%-22s ", "");
            print_lines(diagnosis.remedy, "remedy: ");
        }
        if (diagnosis.health == HEALTH_BLOCKED)
            status = STATUS_FINDINGS;
        free(diagnosis.finding);
        free(diagnosis.remedy);
    }
    return status;
}
