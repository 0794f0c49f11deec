/* after_holds COMMAND...: works under a large frame until its parent, the recorder, holds threads.
 * Then it runs the command, which is so held from its first sample on, and passes on its status. */
#include <err.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

static bool is_reader(const char *name_path)
{
    char name[32] = "";
    FILE *file = fopen(name_path, "re");
    if (!file)
        return false;
    bool is_named_so = fgets(name, sizeof name, file) && strcmp(name, "reader\n") == 0;
    fclose(file);
    return is_named_so;
}

static bool is_parent_holding(void)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/comm", getppid());
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    bool is_holding = false;
    for (size_t i = 0; i < found.gl_pathc; i++)
        is_holding |= is_reader(found.gl_pathv[i]);
    globfree(&found);
    return is_holding;
}

static NOINLINE void await_holds(void)
{
    volatile char room[200000];
    memset((char *)room, 1, sizeof room);
    burn(50); /* a recording's first holds end soon unless a sample needs them */
    for (int round = 0; !is_parent_holding(); round++) {
        if (round == 3000)
            errx(2, "holding never began");
        burn(10);
    }
    burn_sink = (unsigned char)room[1];
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    await_holds();
    if (fork() == 0) {
        execvp(argv[1], argv + 1);
        err(127, "%s", argv[1]);
    }
    int status;
    return wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
