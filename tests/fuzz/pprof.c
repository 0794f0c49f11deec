/* An input is in pprof's format, plain or gzipped. */
#include "fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz_import_named_stacks(bytes, size);
    return 0;
}
