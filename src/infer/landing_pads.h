/* Reads where exceptions land from an FDE's language-specific data, in the format that GCC defined
 * and that C++, Rust and others share. */
#pragma once

#include "infer/code.h"

struct landing_site {
    struct range calls; /* an exception from a call in here ... */
    uint64_t pad;       /* ... goes on here */
};

typedef void landing_site_visitor(void *context, const struct landing_site *site);

/* Stops without a word where the data makes no sense: other languages have other formats. */
void landing_sites_read(const struct code *code, const struct fde *fde, landing_site_visitor *visit,
                        void *context);
