/* A library that walks before the program has started, and prints how the walk ended. */
#include "check.h"

static __attribute__((constructor)) void walk_early(void)
{
    void *addresses[ROOM];
    enum backstay_end end;
    struct backstay *backstay = backstay_new(NULL);
    CHECK(backstay && backstay_walk(backstay, addresses, ROOM, &end) > 2);
    puts(backstay_end_text(end));
    backstay_free(backstay);
}
