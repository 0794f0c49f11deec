/* The runtimes that backstay can read. Each list ends with NULL. They are apart because agents link
 * only the first. */
#pragma once

#include "runtime/reader/runtime.h"

extern const struct runtime *const interpreted_runtimes[], *const compiled_runtimes[];
