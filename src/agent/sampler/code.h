/* Tells the recorder where a process has code. It asks the loader and watches the program's own
 * calls, and reads no /proc/self/maps, whose permissions an emulator gets wrong. */
#pragma once

/* Once for each program, right after MAIL_EXEC. */
void code_start(void);

/* Catches up with the libraries that have been loaded and unloaded. */
void code_update(void);
