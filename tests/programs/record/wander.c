/* wander DEPTH MILLISECONDS: works under stacks of that depth, hardly any of them twice. */
#include <stdlib.h>

#include "../burn.h"

static NOINLINE void step(int depth, unsigned way)
{
    if (!depth) {
        for (int i = 0; i < 200000; i++)
            burn_sink++;
    } else if (way & 1) {
        step(depth - 1, way / 2);
        burn_sink++;
    } else {
        step(depth - 1, way / 2);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (unsigned way = 0; burn_clock_us() < strtol(argv[2], NULL, 10) * 1000; way++)
        step(strtol(argv[1], NULL, 10), way);
    return 0;
}
