/* The file that a command stands for, and whether a preloaded agent can enter it. */
#pragma once

#include "binary/elf/elf_file.h"

/* The file that exec would run, or NULL if that is no ELF file. */
struct elf_file *program_file_open(const char *command);

bool program_file_has_string(const struct elf_file *file, const char *section, const char *text);

/* Whether it is setuid or setgid to someone else. */
bool program_file_changes_identity(const struct elf_file *file);

/* Why the loader would not give it an agent, or NULL. A program for another kind of processor may
 * be an emulator that passes the agent on, and gets NULL. */
const char *program_file_obstacle(const struct elf_file *file);

/* The same, of the obstacles that lie in its C library. */
const char *program_file_loader_obstacle(const struct elf_file *file);
