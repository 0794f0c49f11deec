/* generated_code framed|bare: calls `work` through machine code that it makes while it runs, with a
 * frame pointer or with junk in its place. Names the code in its perf map. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../burn.h"

/* push %rbp; mov %rsp,%rbp (or %rdi,%rbp); call *%rdi; pop %rbp; ret */
static const unsigned char framed[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static const unsigned char bare[] = {0x55, 0x48, 0x89, 0xfd, 0xff, 0xd7, 0x5d, 0xc3};

static void work(void)
{
    burn(300);
}

int main(int argc, char **argv)
{
    void *code = mmap(NULL, sizeof framed, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, argc > 1 && strcmp(argv[1], "bare") == 0 ? bare : framed, sizeof framed);
    mprotect(code, sizeof framed, PROT_READ | PROT_EXEC);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    if (!map)
        return 1;
    fprintf(map, "%lx %zx made up\n", (unsigned long)code, sizeof framed);
    fclose(map);
    puts(path);
    ((void (*)(void (*)(void)))code)(work);
    return 0;
}
