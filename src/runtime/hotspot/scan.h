/* HotSpot describes a frame only where it may stop a thread. From any other instruction, this runs
 * the code on symbols to the nearest place where the frame is known, and works back from there. */
#pragma once

#include "infer/symbolic.h"
#include "runtime/hotspot/machine.h"
#include "runtime/reader/runtime.h"

struct decoded {
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
};

/* False if the memory cannot be read. */
bool jvm_scan_decode(const struct arch *arch, struct peek *peek, uint64_t address,
                     struct decoded *out);

/* An instruction by which control leaves the code, other than a return. */
struct crossing {
    enum { CROSS_CALL, CROSS_DIRECT, CROSS_BY_REGISTER, CROSS_BY_MEMORY } kind;
    uint64_t next; /* the address after it */
    bool follows_call;
    const struct symbolic *state;
};

struct jvm_scan {
    const struct jvm_machine *machine;
    struct peek *peek;
    uint64_t start, end; /* of the code that may be run */
    /* The rules that hold there. With NULL, a call is passed over and a jump ends its path. */
    const struct frame_rules *(*rules_at)(const void *context, const struct crossing *crossing);
    const void *context;

    bool knows_depth; /* at the start: how far the frame pointer is above the stack pointer */
    int32_t depth;
};

enum scan_verdict {
    SCAN_LOST,
    SCAN_STEADY, /* it came to no known place, and each path left the stack pointer as it was */
    SCAN_DECIDED,
};

enum scan_verdict jvm_scan_from(const struct jvm_scan *scan, struct code_address address,
                                struct frame_rules *rules);
