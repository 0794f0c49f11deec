/* What is known of each address at which a frame has been met in one process's code cache: how to
 * leave the frame, and which calls it runs. */
#pragma once

#include "runtime/hotspot/codelets.h"
#include "runtime/hotspot/frames.h"
#include "runtime/hotspot/methods.h"

struct java_call {
    const char *function, *file;
    uint32_t line;
};

struct jvm_site {
    struct blob_identity blob;
    uint64_t checked_round; /* of the peek that last showed the blob to be there */
    enum blob_kind kind;
    enum frame_source source;
    struct frame_rules rules;
    enum frame_phase phase; /* in the interpreter */
    bool enters_java;       /* from C */

    /* In an nmethod. */
    uint32_t first_call, call_count; /* the innermost first */
    bool has_record;                 /* as each address does that Java code returns to */
    bool is_deoptimized;             /* the frame has its real address at this offset: */
    int32_t saved_pc_offset;
};

struct jvm_sites {
    struct jvm_layout layout;
    struct jvm_machine machine;
    struct code_cache code_cache;
    uint64_t call_stub_return;
    bool has_records_everywhere;
    uint64_t sample_ns; /* when the stack that is being read was taken */

    struct codelets codelets;
    struct jvm_methods methods;
    ID_MAP(struct jvm_site) all;
    VECTOR(struct java_call) calls;
};

/* For zeroed sites whose layout has been read. False if that may work later. */
bool jvm_sites_start(struct jvm_sites *sites, const struct arch *arch, struct peek *peek);
void jvm_sites_deinit(struct jvm_sites *sites);

/* Forgets everything, if that has become too much. */
void jvm_sites_trim(struct jvm_sites *sites);

/* NULL if the address is in no blob, or that makes no sense. Lasts until the next call. */
const struct jvm_site *jvm_sites_find(struct jvm_sites *sites, struct peek *peek,
                                      struct code_address address);
