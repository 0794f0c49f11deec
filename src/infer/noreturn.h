/* Finds calls that do not return, where a call leaves its return address in a register. No code
 * wants the address of the call that it has just made, so code after one that saves that register,
 * or returns through it, is entered from elsewhere. That tells of all calls to the same function.
 */
#pragma once

#include "base/map.h"
#include "infer/code.h"

enum link_use { LINK_UNTOUCHED, LINK_GONE, LINK_USED, LINK_SAVED };

/* What an instruction does with the value in the link register. To copy or sign it, or to return,
 * is a use. */
enum link_use noreturn_link_use(unsigned link, const struct instruction *instruction,
                                const struct effect *effect);

/* Reads straight through a range of one part of the text, and adds to the set. */
void noreturn_find(const struct code *code, struct range range, struct map *noreturn_calls);

/* For a function that is known by other means not to return. */
void noreturn_add(struct map *noreturn_calls, uint64_t function);

bool noreturn_includes(const struct map *noreturn_calls, uint64_t address,
                       const struct instruction *call);
