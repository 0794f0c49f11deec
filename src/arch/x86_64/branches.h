#pragma once

#include "arch/decoder.h"

enum { X86_NEAR_BRANCH_REACH = 130 }; /* of one with a distance of one byte */

/* See `guess_far_branches` in arch/decoder.h. */
void x86_guess_far_branches(const uint8_t *bytes, size_t size, uint64_t address,
                            branch_visitor *visit, void *context);

/* See `guess_taken_addresses` there. */
void x86_guess_taken_addresses(const uint8_t *bytes, size_t size, uint64_t address,
                               address_visitor *visit, void *context);
