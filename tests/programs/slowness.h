/* A test on a slow emulator builds with -DSLOWNESS=N, and the program scales its work to suit. */
#pragma once

#ifndef SLOWNESS
#define SLOWNESS 1
#endif
