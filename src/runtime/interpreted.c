#include "runtime/runtimes.h"

extern const struct runtime runtime_python, runtime_ruby, runtime_php, runtime_perl, runtime_lua;

const struct runtime *const interpreted_runtimes[] = {
    &runtime_python, &runtime_ruby, &runtime_php, &runtime_perl, &runtime_lua, NULL,
};
