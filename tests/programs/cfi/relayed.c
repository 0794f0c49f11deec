/* Calls back through the function `relay` of library/plugin.S, and burns time there. With -DWALK it
 * says instead how libbackstay's walk ends. */
#include <stdio.h>
#include <time.h>

#ifdef WALK
#include <backstay.h>
#endif

void relay(void (*callback)(void *return_address));

static void callback(void *return_address)
{
    (void)return_address;
#ifdef WALK
    enum backstay_end end;
    backstay_walk(backstay_new(NULL), (void *[64]){0}, 64, &end);
    puts(end == BACKSTAY_END_ROOT ? "whole" : end == BACKSTAY_END_BAD_RULE ? "bad rule" : "other");
#else
    for (clock_t stop = clock() + CLOCKS_PER_SEC / 10; clock() < stop;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
#endif
}

int main(void)
{
    relay(callback);
    return 0;
}
