#include "agent/sampler/process.h"

struct process process = {.block_count = MAILBOX_BLOCKS};
_Thread_local struct thread this_thread;
