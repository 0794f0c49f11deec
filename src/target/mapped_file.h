/* Gets hold of the file behind a mapping, although its path may by now lead to another or none. */
#pragma once

#include "binary/elf/elf_file.h"
#include "target/event.h"

/* The mapping's path, less the mark that the kernel puts on a deleted file. The caller frees it. */
char *mapped_file_path(const struct mapping *mapping);

/* A descriptor for the very file that the thread mapped at `time_ns`, or -1. */
int mapped_file_open(pid_t tid, const struct mapping *mapping, uint64_t time_ns);

/* The same for a file that is still being written. With a tid of 0, only its path is tried. */
int mapped_file_open_log(pid_t tid, const struct mapping *mapping);

/* The last resort: rebuilds the file's loaded parts from the process's memory. That has its unwind
 * tables, but no section headers. NULL if the process is gone or the file is not ELF. */
struct elf_file *mapped_file_salvage(pid_t tid, const struct mapping *mapping);

/* Makes up a file for a mapping that comes with its bytes. They are at link-time address 0. */
struct elf_file *mapped_file_wrap(const struct mapping *mapping);
