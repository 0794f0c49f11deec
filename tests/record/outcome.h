/* Reads back what a scripted recording has written. */
#pragma once

#include "support/unit.h"

#include "profile/writer.h"

static inline struct profile_writer *open_writer(void)
{
    struct profile_writer *writer = NULL;
    assert_success(profile_writer_open_in_memory(&(struct profile_origin){"", "", ""}, &writer));
    profile_write_metric(writer, &metric_samples);
    profile_write_metric(writer, &metric_wall);
    return writer;
}

/* Closes the writer. */
static inline void read_back(struct profile_writer *writer, struct profile *profile)
{
    assert_success(profile_writer_flush(writer));
    assert_success(profile_read(profile, profile_writer_path(writer), PROFILE_WITHOUT_TIMELINE));
    profile_writer_close(writer);
}

static inline bool passes_through(const struct profile *profile, uint32_t node,
                                  uint64_t link_address)
{
    for (; node != PROFILE_NO_NODE; node = profile->nodes.items[node].parent)
        if (profile_node_frame(profile, node)->link_address == link_address)
            return true;
    return false;
}

/* Of the stacks that end so, and that have a frame at the address unless that is 0. */
static inline uint64_t weight_of(const struct profile *profile, uint16_t metric, enum ending ending,
                                 uint64_t link_address)
{
    uint64_t sum = 0;
    VECTOR_EACH(sample, &profile->samples)
        if (sample->metric == metric && profile->endings.items[sample->ending].kind == ending &&
            (!link_address || passes_through(profile, sample->node, link_address)))
            sum += sample->weight;
    return sum;
}
