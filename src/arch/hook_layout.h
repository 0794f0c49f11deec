/* The agent's data as hooks in assembly see it: offsets in bytes, and constants.
 * agent/tracer/assembly_layout.c holds each against the C. */
#pragma once

#define AGENT_AT_NODES        48
#define AGENT_AT_SITES        8
#define AGENT_AT_BUCKETS      16
#define AGENT_AT_MODE         24
#define AGENT_AT_HAS_UNLOADED 42

#define THREAD_AT_TICKET 0
#define THREAD_AT_NUMBER 4

#define SITE_AT_FUNCTION_OFFSET 8
#define SITE_AT_CFA_OFFSET      20
#define SITE_AT_FP_OFFSET       24
#define SITE_AT_KIND            28 /* and then the CFA's base */
#define SITE_AT_FP_BASE         30
#define SITE_SCALE              8 /* from an address of code to a place in the table */
#define SITE_PLACES             0x7fffe0
#define SITE_PLAIN_BY_SP        0x102
#define SITE_PLAIN_BY_FP        0x202
#define SITE_FP_BY_CFA          3

/* From the start of a block, for its first mark. A mark is three times the size of its slot. */
#define MARK_AT_RETURN_ADDRESS 16
#define MARK_AT_NODE           24
#define MARK_AT_HOOK           28
#define MARK_SLOTS             0x1fff8

#define NODE_SIZE_BITS   6
#define NODE_AT_FUNCTION 0
#define NODE_AT_SITE     8
#define NODE_AT_PARENT   16
#define NODE_AT_THREAD   20
#define NODE_AT_TRAITS   35
#define NODE_AT_CALLS    40
#define NODE_INLINED     2

#define BUCKET_FACTOR      0x9e3779b1
#define BUCKET_SPREAD_BITS 12
#define BUCKET_COUNT       (1 << 20)
