/* Sleeps in a library, through a PLT stub whose name is not that of the function that runs. */
#include <unistd.h>

void pause_for(unsigned us);
void never_sampled(void);

#ifdef LIBRARY
static void chosen_pause(unsigned us)
{
    usleep(us);
}

static void (*choose(void))(unsigned)
{
    return chosen_pause;
}

void pause_for(unsigned us) __attribute__((ifunc("choose")));

void never_sampled(void)
{
}
#else
int main(int argc, char **argv)
{
    if (argc > 1 && argv[1])
        never_sampled();
    for (int i = 0; i < 2; i++)
        pause_for(250000);
}
#endif
