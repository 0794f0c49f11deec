#include "cfi/extent.h"

/* Without this bound, a search would read a row of CIEs again from each of them. */
enum { MOST_ENTRIES_BETWEEN_FDES = 32 };

void cfi_trim_to_sound_fdes(struct cfi_section *section, struct code_test test)
{
    size_t offset = 0, size = 0;
    for (unsigned passed = 0; passed <= MOST_ENTRIES_BETWEEN_FDES; passed++) {
        struct fde fde;
        enum cfi_status status = cfi_read_fde(section, &offset, &fde);
        if (status == CFI_NONE)
            continue;
        if (status != CFI_OK || (fde.start != fde.end && !test.is_code(test.context, fde.start)))
            break;
        size = offset;
        passed = 0;
    }
    section->size = size;
}

void cfi_search_segment(const struct cfi_section *segment, struct code_test test,
                        struct cfi_section *best)
{
    /* A run starts with a CIE: after its length, a zero, the version and an augmentation. */
    static const uint8_t cie_start[] = {0, 0, 0, 0, 1, 'z'};
    enum { LENGTH_SIZE = 4 };
    for (size_t at = 0; at + LENGTH_SIZE + sizeof cie_start <= segment->size; at += LENGTH_SIZE) {
        if (memcmp(segment->bytes + at + LENGTH_SIZE, cie_start, sizeof cie_start) != 0)
            continue;
        struct cfi_section run = *segment;
        run.bytes += at;
        run.size -= at;
        run.link_address += at;
        cfi_trim_to_sound_fdes(&run, test);
        if (run.size > best->size)
            *best = run;
        at += run.size / LENGTH_SIZE * LENGTH_SIZE;
    }
}
