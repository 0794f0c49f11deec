/* Finds the caller of a frame in a blob other than the interpreter. */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/machine.h"

enum frame_source {
    FRAME_UNKNOWN,
    FRAME_NOT_CALLED, /* the return address follows no call */
    FRAME_SCANNED,
    FRAME_DESCRIBED, /* by HotSpot */
};

struct frame_question {
    const struct jvm_layout *layout;
    const struct jvm_machine *machine;
    struct peek *peek;
    const struct blob *blob;
    struct code_address address;
};

enum frame_source jvm_frame_find_rules(const struct frame_question *question,
                                       struct frame_rules *rules);

/* Whether the address stands for the return address of a deoptimized frame. */
static inline bool jvm_frame_is_deoptimized(const struct blob *blob, struct code_address address)
{
    return blob->kind == BLOB_METHOD && address.is_return &&
           (address.link_address == blob->deoptimized[0] ||
            address.link_address == blob->deoptimized[1]);
}
