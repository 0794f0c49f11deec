/* Where a Perl with threads keeps what is read of it, by the names in its headers. */
#pragma once

#include "runtime/reader/pairing.h"

/* What is the same in all versions. */
enum {
    PERL_INFO_CXSTACK = 8, /* PERL_SI */
    PERL_INFO_PREV = 16,
    PERL_INFO_CXIX = 32,
    PERL_INFO_CXSUBIX = 40,

    PERL_CX_OLDCOP = 16,
    PERL_CX_RETOP = 48,
    PERL_CX_EVAL_NAME = 64,
    PERL_CX_CV = 72,
    PERL_CX_OLDDEPTH = 80,
    PERL_CX_SIZE = 104,

    PERL_CX_TYPE_MASK = 0xf,
    PERL_CXT_NULL = 0,
    PERL_CXT_SUB = 9,
    PERL_CXT_EVAL = 11,
    PERL_CXT_DEFER = 13,
    PERL_CXP_EVALBLOCK = 0x40,
    PERL_CXP_SUB_RE = 0x40,
    PERL_CXP_SUB_RE_FAKE = 0x80,

    PERL_COP_LINE = 36,
    PERL_COP_FILE = 48,
    PERL_COP_SEQ = 60,

    PERL_SV_FLAGS = 12, /* the lowest byte is the type */
    PERL_SV_POINTER = 16,
    PERL_PV_CUR = 16,
    PERL_SVT_PVGV = 9,
    PERL_SVT_PVHV = 12,
    PERL_SVT_PVCV = 13,
    PERL_SVF_POK = 0x400,
    PERL_SVF_OOK = 0x2000000,

    PERL_CV_STASH = 32,
    PERL_CV_GV = 56,
    PERL_CV_FILE = 64,
    PERL_CV_FLAGS = 92,
    PERL_CV_DEPTH = 96,
    PERL_CVF_NAMED = 0x8000,
    PERL_CVF_LEXICAL = 0x10000,

    PERL_GV_NAME = 32,
    PERL_GV_STASH = 40,
    PERL_HV_MAX = 24,
    PERL_AUX_NAME_COUNT = 28,
    PERL_HEK_LEN = 4,
    PERL_HEK_KEY = 8,
    PERL_HEK_UTF8 = 1,
};

struct perl_version {
    uint8_t number;
    uint16_t curcop, curstackinfo;
    uint16_t top_env; /* at most: it follows a struct stat, which is smaller on some machines */
    uint16_t hv_aux;  /* in a hash's body; 0 if it follows the buckets */
};

/* The functions that enter Perl from C. */
enum { PERL_RUN, PERL_CALL_SV, PERL_EVAL_SV, PERL_AMAGIC_CALL, PERL_PARSE, PERL_ENTRIES };

struct perl_layout {
    const struct perl_version *version;
    struct runtime_symbol entries[PERL_ENTRIES];
    struct loop loop;
};

_Static_assert(sizeof(struct perl_layout) <= RUNTIME_LAYOUT_SIZE, "it is kept in a build");

/* A call's `function` is one of these, a sub's CV, or the name of a file that is required. Its
 * `position` is its current statement, a COP; or 0. */
enum { PERL_HIDDEN, PERL_MAIN, PERL_EVAL };

enum { PERL_MARK_MAIN = PAIRING_MARKS };
