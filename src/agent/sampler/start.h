/* How the sampling agent comes into a process: by exec or by fork. */
#pragma once

#include <stdbool.h>

/* Starts the agent, the first time that it can. Returns whether the recorder is listening. */
bool start_agent(void);
