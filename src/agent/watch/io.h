/* Times the calls that read, write and synchronize, and counts their bytes. */
#pragma once

#include <stdbool.h>

void io_start(bool is_wanted);
