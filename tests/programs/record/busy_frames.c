/* busy_frames MILLISECONDS: goes round busy_frames.h for that much CPU time. */
#include "../busy_frames.h"

int main(int argc, char **argv)
{
    prepare_signals();
    for (long end = argc > 1 ? atol(argv[1]) * (CLOCKS_PER_SEC / 1000) : 0; clock() < end;)
        go_round();
    return 0;
}
