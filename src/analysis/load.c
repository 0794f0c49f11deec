#include "analysis/load.h"

#include <inttypes.h>

#include "base/text.h"

static void name_by_address(struct profile *profile, uint32_t number)
{
    const struct profile_frame *frame = &profile->frames.items[number];
    const char *file = text_base_name(profile->binaries.items[frame->binary].path);
    AUTO_FREE char *name = xformat("%s+0x%" PRIx64, file, frame->link_address);
    profile_add_line(profile, number, name, "", 0);
}

struct error *profile_load(struct profile *profile, const char *path)
{
    TRY(profile_read(profile, path));
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        if (!profile->frames.items[frame].line_count)
            name_by_address(profile, frame);
    return NULL;
}
