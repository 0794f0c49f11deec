/* library_plugins LIBRARY...: loads each in turn, and walks from under its `relay`. Prints where
 * that was, why the walk ended, and the number of frames. */
#include "check.h"

#include <dlfcn.h>

static struct backstay *backstay;

static void walk(void *relay_return)
{
    void *addresses[ROOM];
    enum backstay_end end;
    size_t count = backstay_walk(backstay, addresses, ROOM, &end);
    CHECK(count > 1 && addresses[1] == __builtin_return_address(0));
    CHECK(count == 2 || addresses[2] == relay_return);
    printf("%p,%s,%zu\n", addresses[1], backstay_end_text(end), count);
}

int main(int argc, char **argv)
{
    backstay = backstay_new(NULL);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        CHECK(library);
        void (*relay)(void (*)(void *)) = dlsym(library, "relay");
        relay(walk);
        relay(walk);
        dlclose(library);
    }
    return EXIT_SUCCESS;
}
