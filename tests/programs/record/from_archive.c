/* from_archive ARCHIVE OFFSET...: maps a page of code from each offset, and calls `work` through
 * the function that starts it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef NAME
__attribute__((aligned(4096))) int NAME(void (*work)(void))
{
    work();
    return 0;
}
#else
#include "../burn.h"

static void work(void)
{
    burn(150);
}

int main(int argc, char **argv)
{
    int fd = open(argv[1], O_RDONLY | O_CLOEXEC);
    for (int i = 2; i < argc; i++) {
        void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, atol(argv[i]));
        ((int (*)(void (*)(void)))code)(work);
    }
    return 0;
}
#endif
