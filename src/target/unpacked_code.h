/* Recognizes an ELF file that a program has unpacked into memory that no file backs, as a
 * compressed executable does. It has unwind tables like any other, and a root. */
#pragma once

#include "target/tasks.h"

/* For an address in generated code that has run, which shows that any unpacking is over. If it is
 * in such a file, gives that an image and its regions, and returns true. */
bool unpacked_code_adopt(const struct thread *thread, uint64_t address);
