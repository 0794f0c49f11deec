#include "arch/rewriter.h"

#include "arch/aarch64/rewriter.h"
#include "arch/s390x/rewriter.h"
#include "arch/x86_64/rewriter.h"
#include "base/macros.h"

static const struct rewriter *const rewriters[] = {
#ifdef HAS_ZYDIS
    &rewriter_x86_64,
#endif
    &rewriter_aarch64,
    &rewriter_s390x,
};

const struct rewriter *rewriter_for(const struct arch *arch)
{
    for (size_t i = 0; i < COUNT_OF(rewriters); i++)
        if (rewriters[i]->arch == arch)
            return rewriters[i];
    return NULL;
}
