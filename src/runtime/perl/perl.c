#include "runtime/reader/runtime.h"

static bool recognize(const struct runtime_file *file, struct runtime_build *build)
{
    (void)file, (void)build;
    return false;
}

const struct runtime runtime_perl = {LANGUAGE_PERL, "perl_run", .recognize = recognize};
