/* Instructions as text, from Capstone. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum capstone_machine { CAPSTONE_AARCH64, CAPSTONE_S390X, CAPSTONE_MACHINES };

/* The mnemonic, a space and the operands; NULL if Capstone is not installed or does not know the
 * instruction. The caller frees it. Safe in any thread. */
char *capstone_text(enum capstone_machine machine, const uint8_t *bytes, size_t size,
                    uint64_t address);

/* Takes both texts, and returns the first with the name in place of its last operand. */
char *capstone_name_last_operand(char *text, char *name);
