#pragma once

#include <stdint.h>

/* Different in each call and each process, for names and delays. It is not fit for secrets. */
uint64_t random_number(void);
