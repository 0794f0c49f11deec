/* /proc/PID/exe of a counted process leads to the engine. These tell where it should lead. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "count/engine/own.h"

extern char exe_link_engine_path[PATH_MAX];

void exe_link_init(void);
void exe_link_set_program(int program_fd);

bool exe_link_is_engine(const struct stat *status);
bool exe_link_leads_to_engine(int folder, const char *path);

/* Each returns false for a path that is no such link. The first gives the link's text. The second
 * gives a path to the program, from the same folder, and refuses to go on if there is none. */
bool exe_link_read(int folder, const char *path, char text[PATH_MAX]);
bool exe_link_follow(int folder, const char *path, char target[PATH_MAX]);
