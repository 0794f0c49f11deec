/* /proc/PID/exe of a counted process leads to the engine. These tell where it should lead. */
#pragma once

#include <limits.h>

#include "count/engine/own.h"

/* Takes the file of this process's program. */
void exe_link_init(int program_fd);

/* Each returns false for a path that is no such link. The first gives the link's text. The second
 * gives a path to the program, from the same folder, and refuses to go on if there is none. */
bool exe_link_read(int folder, const char *path, char text[PATH_MAX]);
bool exe_link_follow(int folder, const char *path, char target[PATH_MAX]);
