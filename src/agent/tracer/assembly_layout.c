/* The hooks of x86-64 count the usual call in assembly. This fails to compile if the C has moved
 * from what they assume. Every port has the same layout. */
#include "agent/tracer/frames.h"
#include "arch/hook_layout.h"

#define SAME(assumed, actual) _Static_assert((assumed) == (actual), #assumed " is out of date")

SAME(AGENT_AT_NODES, offsetof(struct agent, nodes));
SAME(AGENT_AT_SITES, offsetof(struct agent, sites));
SAME(AGENT_AT_BUCKETS, offsetof(struct agent, buckets));
SAME(AGENT_AT_MODE, offsetof(struct agent, mode));
SAME(AGENT_AT_HAS_UNLOADED, offsetof(struct agent, has_unloaded));
SAME(0, CHANNEL_COUNTS);
SAME(0, offsetof(struct agent_process, pid));

SAME(THREAD_AT_TICKET, offsetof(struct agent_thread, ticket));
SAME(THREAD_AT_NUMBER, offsetof(struct agent_thread, number));

SAME(0, offsetof(struct site, address));
SAME(SITE_AT_FUNCTION_OFFSET, offsetof(struct site, function_offset));
SAME(SITE_AT_CFA_OFFSET, offsetof(struct site, cfa_offset));
SAME(SITE_AT_FP_OFFSET, offsetof(struct site, fp_offset));
SAME(SITE_AT_KIND, offsetof(struct site, kind));
SAME(SITE_AT_KIND + 1, offsetof(struct site, cfa_base));
SAME(SITE_AT_FP_BASE, offsetof(struct site, fp_base));
SAME(SITE_SCALE, sizeof(struct site) / SITE_GRAIN);
SAME(SITE_PLACES, (SITE_COUNT - 1) * sizeof(struct site));
SAME(SITE_PLAIN_BY_SP, SITE_PLAIN | SITE_BASE_SP << 8);
SAME(SITE_PLAIN_BY_FP, SITE_PLAIN | SITE_BASE_FP << 8);
SAME(SITE_FP_BY_CFA, SITE_BASE_CFA);

SAME(0, offsetof(struct mark_block, start));
SAME(MARK_AT_RETURN_ADDRESS, offsetof(struct mark_block, marks[0].return_address));
SAME(MARK_AT_NODE, offsetof(struct mark_block, marks[0].node));
SAME(MARK_AT_HOOK, offsetof(struct mark_block, marks[0].hook));
SAME(MARK_SLOTS, ((1 << MARK_BITS) - 1) * sizeof(uintptr_t));
SAME(3 * sizeof(uintptr_t), sizeof(struct mark));

SAME(1 << NODE_SIZE_BITS, sizeof(struct channel_node));
SAME(NODE_AT_FUNCTION, offsetof(struct channel_node, function));
SAME(NODE_AT_SITE, offsetof(struct channel_node, site));
SAME(NODE_AT_PARENT, offsetof(struct channel_node, parent));
SAME(NODE_AT_THREAD, offsetof(struct channel_node, thread));
SAME(NODE_AT_TRAITS + 1, offsetof(struct channel_node, next));
SAME(NODE_AT_CALLS, offsetof(struct channel_node, calls));
SAME(NODE_INLINED, CHANNEL_NODE_INLINED);

SAME(BUCKET_FACTOR, CONTEXT_FACTOR);
SAME(BUCKET_SPREAD_BITS, CONTEXT_SPREAD_BITS);
SAME(BUCKET_COUNT, CONTEXT_BUCKETS);
