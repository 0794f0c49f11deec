/* Interposes on mlockall. The kernel would refuse it for the size of the agent's memory; or,
 * for a privileged program, fill and lock all of that. */
#pragma once

/* mlockall, for the program's own mappings. */
int locked_memory_lock_all(int flags);
