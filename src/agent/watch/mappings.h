/* Counts the memory that a program maps for itself, beside its heap. */
#pragma once

void mappings_start(void);
