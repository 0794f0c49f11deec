/* Follows a function's direct calls and jumps, for a runtime whose binary does not name what its
 * reader needs. */
#pragma once

#include "binary/binary.h"
#include "runtime/reader/runtime.h"

/* As `visit_callees` of a runtime_file. */
void callees_visit(struct binary *binary, uint64_t link_address, callee_visitor *visit,
                   void *context);
