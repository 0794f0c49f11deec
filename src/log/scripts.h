/* The source files whose functions a runtime runs. */
#pragma once

#include "profile/writer.h"
#include "target/system.h"

/* Writes the binary for a file of that process, with what will later tell whether a file is the one
 * that ran. With a `pid` of 0, it looks at no file. Returns the binary's number. */
uint32_t script_write(struct profile_writer *writer, const struct system *system, pid_t pid,
                      const char *path, enum language language);
