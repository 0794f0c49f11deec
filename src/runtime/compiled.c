#include "runtime/runtimes.h"

extern const struct runtime runtime_hotspot, runtime_v8;

const struct runtime *const compiled_runtimes[] = {&runtime_hotspot, &runtime_v8, NULL};
