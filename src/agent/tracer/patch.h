/* Applies the recorder's plan to the code of a loaded object. */
#pragma once

#include "lib/loaded_object.h"

struct patching;

/* The answer is a patch_plan in the channel, and what fails is recorded in it. The object's code
 * then still works as before. No other thread may be running that code. */
struct patching *patch_apply(const struct loaded_object *object, void *answer, size_t size);

/* Frees the trampolines of an object that has been unloaded. Accepts NULL. */
void patch_release(struct patching *patching);
