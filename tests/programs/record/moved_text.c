/* moved_text moved|filled [MILLISECONDS]: puts its library's code in anonymous memory, at the same
 * addresses, and runs it. The memory is either moved there full, or made executable first. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef LIBRARY
#include "../burn.h"

void in_library(int milliseconds)
{
    burn(milliseconds);
}
#else
void in_library(int milliseconds);

int main(int argc, char **argv)
{
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC, anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
    size_t size = getpagesize();
    char *text = (char *)((uintptr_t)in_library & -size);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, anonymous, -1, 0);
    memcpy(copy, text, size);
    if (strcmp(argv[1], "moved") == 0) {
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text);
        mprotect(text, size, PROT_READ | PROT_EXEC);
    } else {
        if (mmap(text, size, all, anonymous | MAP_FIXED, -1, 0) != text)
            return 1;
        usleep(30000);
        memcpy(text, copy, size);
    }
    puts("ready");
    fflush(stdout);
    in_library(argc > 2 ? atoi(argv[2]) : 300);
    return 0;
}
#endif
