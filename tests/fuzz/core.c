/* An input is a core. The binaries that it names are looked for, as they would be. */
#include "fuzz/fuzz.h"

#include "snapshot/core.h"
#include "snapshot/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(snapshot_deinit) struct snapshot snapshot = {0};
    struct error *error = snapshot_of_core(&snapshot, fuzz_file(bytes, size),
                                           (const char *[]){NULL}, (struct namer_listener){0});
    if (!error) {
        REQUIRE(snapshot.threads.count == snapshot.profile.samples.count &&
                !*snapshot.profile.damage);
        AUTO_FCLOSE FILE *nowhere = fopen("/dev/null", "we");
        snapshot_print_text(nowhere, &snapshot, FRAMES_MIXED);
        snapshot_print_json(nowhere, &snapshot, FRAMES_ALL);
    }
    error_free(error);
    return 0;
}
