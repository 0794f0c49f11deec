/* Loads each library that is named, calls its `run`, and unloads it. With -DNAME, is such a
 * library. */
#include <dlfcn.h>

#ifdef NAME
static volatile int sink;

__attribute__((noinline)) static void NAME(void)
{
    sink++;
}

void run(void)
{
    NAME();
}
#else
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library)
            return 1;
        ((void (*)(void))dlsym(library, "run"))();
        dlclose(library);
    }
    return 0;
}
#endif
