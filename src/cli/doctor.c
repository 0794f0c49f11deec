#include "record/doctor.h"
#include "base/memory.h"
#include "cli/command.h"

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
        printf("%-8s %-13s %s\n", marks[diagnosis.health], checkup->subject, diagnosis.finding);
        if (diagnosis.remedy)
            printf("%-22s remedy: %s\n", "", diagnosis.remedy);
        if (diagnosis.health == HEALTH_BLOCKED)
            status = STATUS_FINDINGS;
        free(diagnosis.finding);
        free(diagnosis.remedy);
    }
    return status;
}
