#include "arch/rewriter.h"

#include "arch/x86_64/rewriter.h"

const struct rewriter *rewriter_for(const struct arch *arch)
{
    return arch == rewriter_x86_64.arch ? &rewriter_x86_64 : NULL;
}
