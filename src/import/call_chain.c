#include "import/call_chain.h"

#include "base/hash.h"

/* What following the frame pointer out of a frame gives. */
enum link { LINK_DOUBTFUL, LINK_CALLER, LINK_ROOT };

static enum link link_from(struct call_chains *chains, const struct walk_frame *frame,
                           bool is_caller)
{
    uint64_t key = hash_number(map_pair(frame->image, is_caller)) ^ frame->link_address;
    uint32_t link = map_get(&chains->links, key);
    if (link != MAP_ABSENT)
        return link;
    struct row_answer answer = {.verdict = WALK_NO_RULE};
    images_find_row(chains->images, frame->image,
                    (struct code_address){frame->link_address + is_caller, is_caller}, &answer);
    bool keeps_pointer = answer.verdict == WALK_ONWARD && answer.row.cfa.kind == RULE_SUM &&
                         answer.row.cfa.base == chains->images->system->arch->fp;
    return map_intern(&chains->links, key,
                      answer.verdict == WALK_ROOT ? LINK_ROOT
                      : keeps_pointer             ? LINK_CALLER
                                                  : LINK_DOUBTFUL);
}

/* Every link counts: a function that leaves the frame pointer alone hides its caller unnoticed. */
static bool is_whole(struct call_chains *chains, const struct walk_frame *frames, size_t count)
{
    for (size_t i = count; i--;)
        if (link_from(chains, &frames[i], i > 0) != (i == count - 1 ? LINK_ROOT : LINK_CALLER))
            return false;
    return count > 0;
}

struct sampled_stack call_chains_take(struct call_chains *chains, const struct process *process,
                                      const struct capture *capture, const uint64_t *addresses,
                                      size_t count)
{
    size_t kernel_depth = capture->kernel_depth;
    chains->frames.count = 0;
    for (size_t i = 0; i < kernel_depth; i++)
        vector_push(&chains->frames,
                    (struct walk_frame){capture->kernel_addresses[i] - (i > 0), IMAGE_KERNEL});
    /* A zero is how an outermost frame says that it has no caller. */
    while (count > 1 && !addresses[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        vector_push(&chains->frames, target_lone_frame(process, addresses[i] - (i > 0)));
    if (!chains->frames.count)
        vector_push(&chains->frames, (struct walk_frame){0, IMAGE_UNKNOWN});
    struct sampled_stack stack = {chains->frames.items, chains->frames.count};
    if (!is_whole(chains, stack.frames + kernel_depth, count))
        stack.ending = ENDING_CALL_CHAIN;
    return stack;
}

void call_chains_deinit(struct call_chains *chains)
{
    vector_deinit(&chains->frames);
    map_deinit(&chains->links);
}
