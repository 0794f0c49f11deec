#include "arch/decoder.h"

#include "arch/aarch64/decoder.h"
#include "arch/s390x/decoder.h"
#include "arch/x86_64/decoder.h"
#include "base/macros.h"

static const struct decoder *const decoders[] = {
#ifdef HAS_ZYDIS
    &decoder_x86_64,
#endif
    &decoder_aarch64,
    &decoder_s390x,
};

const struct decoder *decoder_for(const struct arch *arch)
{
    for (size_t i = 0; i < COUNT_OF(decoders); i++)
        if (decoders[i]->arch == arch)
            return decoders[i];
    return NULL;
}

const char *decoder_absence(const struct arch *arch)
{
    return arch ? "this backstay was built without Zydis, so it has no decoder for x86-64"
                : "backstay has no decoder for its machine";
}
