/* Counts and times calls: the agent's side of arch/hooks.h.
 *
 * Only own time is kept. Each hook gives the time since the thread's last one to the function that
 * was running: at an entry the caller, at an exit the function itself. */
#pragma once

/* Accounts for this thread's time up to now, since it may never reach another hook. */
void calls_settle_time(void);
