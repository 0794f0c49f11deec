/* The client requests of valgrind.h and callgrind.h. */
#pragma once

#include "count/engine/thread.h"

/* For a thread that is not inside, and has just run a request's instructions. */
void requests_serve(struct thread *thread);
