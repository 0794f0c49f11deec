/* A library with a constructor and an IFUNC, and a program that loads one twice. */
#include <dlfcn.h>
#include <stddef.h>

static volatile int sink;

__attribute__((noinline)) static void leaf(void)
{
    sink++;
}

__attribute__((constructor)) static void start_up(void)
{
    leaf();
}

static void chosen(void)
{
    for (int i = 0; i < 3; i++)
        leaf();
}

__attribute__((used)) static void (*choose(void))(void)
{
    return chosen;
}

void work(void) __attribute__((ifunc("choose")));

int main(int argc, char **argv)
{
    work();
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_LAZY);
        if (!library)
            return 1;
        ((void (*)(void))dlsym(library, "work"))();
        dlclose(library);
    }
    return 0;
}
