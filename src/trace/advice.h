/* Why a program was not traced, and what to do about it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "binary/elf/elf_file.h"

/* Fails for a program that cannot be traced as it was built. Anything else is left to exec. */
MUST_CHECK struct error *trace_advice_check(const char *command);

/* Whether the file calls hooks of the agent library that have no counterpart at the exit. */
bool trace_advice_has_entry_hooks(const struct elf_file *file);

/* Whether the program was built with exit hooks and no other kind, and so needs no sampling. */
bool trace_advice_times_itself(const char *command);

/* For a run in which no call was counted. The caller frees it. */
char *trace_advice_explain(const char *command, bool has_agent_started, const char *archive_path);

/* Why the agent cannot have entered a program that a traced one started, or NULL. */
const char *trace_advice_obstacle(const char *command);

/* Whether the agent hears at once that this library was opened. */
bool trace_advice_has_start_up_code(const struct elf_file *library);

/* Whether the file takes a symbol from another. */
bool trace_advice_imports(const struct elf_file *file, const char *name);

bool trace_advice_is_loader(const struct elf_file *file);

/* Whether it is the shared C library or the loader. */
bool trace_advice_is_c_runtime(const struct elf_file *file);
