/* A function's instructions as text, with names where the bytes have addresses. */
#pragma once

#include "repair/code_file.h"

/* How a jump within the function names its target. */
enum listing_style { LISTING_ADDRESSES, LISTING_LABELS };

/* The label of an address, unique within its section. The caller frees it. */
char *listing_label(const struct code_file *input, uint64_t link_address);

/* The instruction at an address of the function, safe for a terminal. The caller frees it. */
char *listing_instruction(struct code_file *input, const struct function *function,
                          uint64_t link_address, enum listing_style style);
