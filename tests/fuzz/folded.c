/* An input is a file of folded stacks. */
#include "fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(profile_deinit) struct profile profile = {0};
    struct import_result result;
    if (fuzz_import(bytes, size, &result, &profile) && !strcmp(profile.origin.sampler, "folded"))
        REQUIRE(profile.is_finished && profile_metric_total(&profile, 0) == result.samples);
    return 0;
}
