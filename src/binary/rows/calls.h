/* What a file's instructions say of who calls whom. It decodes, and only the last function
 * needs inference. */
#pragma once

#include "base/map.h"
#include "binary/rows/call_evidence.h"
#include "binary/rows/row_sources.h"
#include "unwind/nearby_code.h"

/* Set `sources` and zero the rest. */
struct calls {
    struct row_sources *sources;
    struct map distances;     /* from a return address to the target of its direct call */
    struct map fits;          /* by a hash of the call's target and the function's start */
    struct map stretches;     /* the set of those that have been searched for the next two */
    struct map called, taken; /* sets of addresses */
};

void calls_deinit(struct calls *calls);

/* False unless the code before a return address is a direct call. */
bool calls_direct_target(struct nearby_code code, uint64_t return_address, uint64_t *target);

/* Learns of the call before a return address, from the code that a walk has read anyway. */
void calls_note(struct calls *calls, uint64_t return_address, struct nearby_code code);

/* For a return address that was noted. `callee` is an address in a function of this file,
 * or 0 for code outside it. */
enum call_fit calls_fit(struct calls *calls, uint64_t return_address, uint64_t callee);

/* Whether code within some hundred kilobytes of the address calls it directly, and whether such
 * code computes it as a value. */
bool calls_is_called(struct calls *calls, uint64_t link_address);
bool calls_is_taken(struct calls *calls, uint64_t link_address);

/* Whether the code has no instruction that returns, nor a jump that may leave it. */
bool calls_never_returns(struct calls *calls, struct range function);

/* For an address at which a table says that there is no caller. WALK_ROOT unless the code shows
 * that there is one: then WALK_ONWARD with the true row, or WALK_BAD_RULE without. */
enum walk_end calls_judge_root(struct calls *calls, uint64_t link_address, struct row *row);
