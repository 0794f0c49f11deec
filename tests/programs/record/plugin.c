/* A library whose function is named NAME, and has a frame of FRAME bytes. */
#include "../burn.h"

#ifndef NAME
#define NAME  plugin
#define FRAME 64
#endif

void NAME(long milliseconds)
{
    volatile char frame[FRAME] = {0};
    burn(milliseconds);
    burn_sink += frame[0];
}
