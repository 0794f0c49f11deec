/* starters WAY: with an empty environment, starts a copy of itself that works for a while. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

static NOINLINE int in_copy(const char *word)
{
    burn(150);
    return strcmp(word, "it's") != 0;
}

int main(int argc, char **argv)
{
    char *copy[] = {argv[0], "copy", "it's", NULL}, command[4096];
    const char *way = argv[1];
    int status = 1;
    pid_t child;
    if (argc == 3)
        return in_copy(argv[2]);
    snprintf(command, sizeof command, "test \"$0\" = sh && '%s' copy \"it's\"", argv[0]);
    clearenv();
    if (strcmp(way, "system") == 0)
        return system(command) != 0;
    if (strcmp(way, "popen") == 0)
        return pclose(popen(command, "r")) != 0;
    if (strcmp(way, "fork") == 0) {
        if (fork() == 0) /* the parent may be another program before this child has run */
            _exit(in_copy("it's"));
        execl(argv[0], argv[0], "wait", (char *)NULL);
    }
    if (strcmp(way, "posix_spawn") == 0)
        posix_spawn(&child, argv[0], NULL, NULL, copy, NULL);
    if (strcmp(way, "vfork") == 0 && vfork() == 0) // NOLINT(*.vfork): it is what is tested
        _exit(execv(argv[0], copy));
    if (strcmp(way, "exec") == 0)
        execv(argv[0], copy);
    wait(&status);
    return status != 0;
}
