/* Reads the channel, which the program may change at any moment and in any way. Each item is copied
 * once, and the copy is checked. */
#pragma once

#include "channel/channel.h"

/* Set the first three, and zero the rest. */
struct trace_reader {
    struct channel *channel;
    enum channel_mode mode;
    uint32_t node_capacity;
    uint32_t last_object, last_thread, last_node,
        last_histogram; /* the highest that were seen filled */
    bool is_damaged;    /* it has held something that no agent writes */
};

/* These give the highest number that is filled by now. Lower ones may not be. */
uint32_t trace_reader_last_object(struct trace_reader *reader);
uint32_t trace_reader_last_thread(struct trace_reader *reader);
uint32_t trace_reader_last_node(struct trace_reader *reader);
uint32_t trace_reader_last_histogram(struct trace_reader *reader);

/* These take any number, and return false if the item is not filled or is damaged. A thread's names
 * are terminated. A node's thread is filled, and so is its parent, whose number is lower. */
bool trace_reader_object(struct trace_reader *reader, uint32_t number, struct channel_object *copy);
bool trace_reader_thread(struct trace_reader *reader, uint32_t number, struct channel_thread *copy);
bool trace_reader_node(struct trace_reader *reader, uint32_t number, struct channel_node *copy);

/* The same. A histogram's octaves are within their table. */
bool trace_reader_histogram(struct trace_reader *reader, uint32_t number,
                            struct channel_histogram *copy);
bool trace_reader_octave(struct trace_reader *reader, uint32_t number, struct channel_octave *copy);

/* What the channel says of the whole run. */
struct trace_summary {
    struct channel_cost cost, patch_cost;
    uint64_t lost_calls;
    uint32_t lost_threads, program_count; /* the latter is within its table */
    uint32_t cramped_count;
    bool has_lacked_memory, has_lacked_histograms;
    uint8_t retreats; /* enum channel_retreat */
};

/* For the end of the run. Also looks for damage where nothing else reads. */
struct trace_summary trace_reader_sum_up(struct trace_reader *reader);
