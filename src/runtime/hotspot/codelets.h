/* HotSpot's interpreter is generated code too, in pieces called *codelets*. Nearly all of it runs
 * in a frame that the frame pointer describes; this finds the rest. A zeroed set is empty. */
#pragma once

#include "base/vector.h"
#include "runtime/hotspot/layout.h"
#include "runtime/hotspot/machine.h"

enum frame_phase {
    PHASE_RUNNING,
    PHASE_ENTERING, /* the frame pointer is still the caller's */
    PHASE_FILLING,  /* it is the new frame's, which may lack its Method */
    PHASE_LEAVING,
    PHASE_THROWING, /* the frame is gone, and the caller's handler has been looked up */
    PHASE_NESTED,   /* within a small frame of a garbage collector's barrier */
};

struct codelets {
    VECTOR(struct codelet) all; /* by address */
};

void codelets_deinit(struct codelets *codelets);

/* False if the interpreter has no such code, or if its frame cannot be found there. */
bool codelets_find_rules(struct codelets *codelets, const struct jvm_layout *layout,
                         const struct jvm_machine *machine, struct peek *peek,
                         struct code_address address, enum frame_phase *phase,
                         struct frame_rules *rules);
