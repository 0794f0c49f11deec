/* Instructions as text, from Capstone. */
#pragma once

#include <capstone/capstone.h>

/* The mnemonic, a space and the operands; NULL if Capstone is not installed or does not know the
 * instruction. The caller frees it. Safe in any thread. */
char *capstone_text(cs_arch arch, cs_mode mode, const uint8_t *bytes, size_t size,
                    uint64_t address);

/* Takes both texts, and returns the first with the name in place of its last operand. */
char *capstone_name_last_operand(char *text, char *name);
