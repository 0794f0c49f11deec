/* busy_frames MILLISECONDS: goes round busy_frames.h for that much CPU time. */
#include "../busy_frames.h"
#include "../burn.h"

int main(int argc, char **argv)
{
    prepare_signals();
    for (struct burn_deadline end = {argc > 1 ? atol(argv[1]) * 1000 : 0}; burn_goes_on(&end);)
        go_round();
    return 0;
}
