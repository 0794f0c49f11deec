/* loader keep|delete|replace MILLISECONDS NAME...: loads ./NAME.so, calls NAME, and unloads it, for
 * each name in turn. A library may be deleted, or replaced by ./other.so, as soon as it is loaded.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 3; i < argc; i++) {
        char path[256];
        snprintf(path, sizeof path, "./%s.so", argv[i]);
        void *library = dlopen(path, RTLD_NOW);
        if (!library)
            errx(1, "%s", dlerror());
        if (strcmp(argv[1], "delete") == 0)
            unlink(path);
        if (strcmp(argv[1], "replace") == 0)
            rename("other.so", path);
        ((void (*)(long))dlsym(library, argv[i]))(atol(argv[2]));
        dlclose(library);
    }
    return 0;
}
