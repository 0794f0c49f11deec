/* Writes a profile as it happens, in memory that does not grow with its length.
 *
 * The functions that add an item return its index. They cannot fail: the first failed write is
 * kept, and reported by the next flush. */
#pragma once

#include "base/guarded_file.h"
#include "profile/profile.h"

struct profile_writer;

#define DEFAULT_PROFILE "backstay.data"

extern const struct file_kind profile_file_kind;

/* A line of a frame, by name. */
struct profile_line_text {
    const char *function;
    const char *file; /* or "" */
    uint32_t number;  /* or 0 */
};

/* Starts a file, at first without a name. It is private, and can replace only a profile. */
MUST_CHECK struct error *profile_writer_open(const char *path, const struct profile_origin *origin,
                                             struct profile_writer **opened);

/* Starts writing to a file that must outlive the writer, and that its owner finishes. */
struct profile_writer *profile_writer_open_guarded(struct guarded_file *file,
                                                   const struct profile_origin *origin);

/* Starts a file that is only in memory. It can be read at its path until the writer is closed. */
MUST_CHECK struct error *profile_writer_open_in_memory(const struct profile_origin *origin,
                                                       struct profile_writer **opened);

const char *profile_writer_path(const struct profile_writer *writer);

/* Gives the file its name, and keeps one that had it as PATH.old. Writing goes on. */
MUST_CHECK struct error *profile_writer_publish(struct profile_writer *writer);

/* Accepts NULL. What was not flushed, or never published, is lost. */
void profile_writer_close(struct profile_writer *writer);

uint16_t profile_write_metric(struct profile_writer *writer, const struct profile_metric *metric);
uint32_t profile_write_binary(struct profile_writer *writer, const struct profile_binary *binary);
void profile_write_source(struct profile_writer *writer, const struct profile_source *source);
uint32_t profile_write_thread(struct profile_writer *writer, const struct profile_thread *thread);

/* The number is that of the next process, or of an earlier one, which this replaces. */
void profile_write_process(struct profile_writer *writer, uint32_t number,
                           const struct profile_process *process);

/* Ignores the frame's lines: those come later. */
uint32_t profile_write_frame(struct profile_writer *writer, const struct profile_frame *frame);

/* The node for a frame under a parent (or PROFILE_NO_NODE); an earlier one if it is remembered. */
uint32_t profile_write_node(struct profile_writer *writer, uint32_t parent, uint32_t frame);

/* Frees that memory. The nodes' numbers stay valid. */
void profile_writer_forget_nodes(struct profile_writer *writer);

/* Equal reasons give the same ending. */
uint16_t profile_write_ending(struct profile_writer *writer, enum ending kind, const char *reason);

void profile_write_sample(struct profile_writer *writer, const struct profile_sample *sample);

/* Raises or lowers the level of a stack by the sample's weight. Readers that know of levels go by
 * these alone, and pass over the metric's samples. */
void profile_write_change(struct profile_writer *writer, const struct profile_sample *sample,
                          bool is_fall);

void profile_write_usage(struct profile_writer *writer, const struct profile_usage *usage);

/* Gives a profile without metrics those of a trace. Call it before anything else is written, and
 * again whenever more is known: the last call holds. */
void profile_write_tracing(struct profile_writer *writer, const struct profile_tracing *tracing);

/* The frame named [unplaced], whose contexts count the calls that found no room for their own. */
uint32_t profile_write_unplaced_frame(struct profile_writer *writer);

/* A node with a call site. It is always new, and nothing is remembered about it. */
uint32_t profile_write_context(struct profile_writer *writer, const struct profile_node *context);

/* Adds to the metrics of a trace, for a thread in a calling context. */
void profile_write_count(struct profile_writer *writer, uint32_t node, uint32_t thread,
                         uint64_t calls, uint64_t self_ns);

void profile_write_own_cost(struct profile_writer *writer, const struct profile_own_cost *cost);

/* Adds to the timeline only: the call must be counted too. Its callees are in the list. */
void profile_write_call(struct profile_writer *writer, const struct profile_call *call,
                        const struct profile_callee *callees);

void profile_write_duration(struct profile_writer *writer, const struct profile_duration *duration);

/* Names a frame, once; outermost line first. The offset is as in struct profile_frame. */
void profile_write_lines(struct profile_writer *writer, uint32_t frame,
                         const struct profile_line_text *lines, size_t count, uint32_t offset);

/* Frees the memory of the names that were written. One that recurs is written again. */
void profile_writer_forget_strings(struct profile_writer *writer);

/* In samples from that time on, another frame stands in the place of this one. */
void profile_write_succession(struct profile_writer *writer, uint32_t frame, uint64_t time_ns,
                              uint32_t successor);

void profile_write_note(struct profile_writer *writer, const char *note);

/* Replaces the earlier totals. */
void profile_write_totals(struct profile_writer *writer, const struct profile_totals *totals);

void profile_write_merging(struct profile_writer *writer, const struct profile_merging *merging);

/* Adds a text of one of the merged runs to a list. */
void profile_write_merged(struct profile_writer *writer, enum profile_list list, const char *text);

/* Replaces the metric's earlier one. The count is as it was read, not scaled. */
void profile_write_counting(struct profile_writer *writer, uint16_t metric,
                            const struct profile_counting *counting);

/* Marks the file as finished. */
void profile_write_end(struct profile_writer *writer, int exit_status);

/* Hands everything so far to the kernel, so that it survives the death of this process. */
MUST_CHECK struct error *profile_writer_flush(struct profile_writer *writer);
