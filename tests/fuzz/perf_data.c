/* An input is a perf.data. Compressed records come as zstd's raw blocks, which have no checksum. */
#include "fuzz/importing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char magics[][8] = {"PERFILE2", "2ELIFREP"};
    if (size < sizeof *magics || (memcmp(bytes, magics[0], sizeof *magics) != 0 &&
                                  memcmp(bytes, magics[1], sizeof *magics) != 0))
        return 0;
    AUTO(profile_deinit) struct profile profile = {0};
    struct import_result result;
    if (fuzz_import(bytes, size, &result, &profile))
        REQUIRE(result.whole_samples <= result.samples &&
                profile.totals.lost_samples == result.lost_samples);
    return 0;
}
