/* The processors that `backstay count` can pose as. */
#pragma once

enum cpu_model { CPU_NATIVE, CPU_BASIC, CPU_USUAL, CPU_LATEST, CPU_MODELS };

/* As --cpu takes them. Only the first is there on a machine to which the translator is not ported.
 */
static const char *const host_cpu_models[CPU_MODELS] = {
    "native",
#if defined __x86_64__
    "x86-64-v2",
    "x86-64-v3",
    "x86-64-v4",
#endif
};
