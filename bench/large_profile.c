/* Writes a large profile of a made-up server: large_profile PATH
 *
 * It has a million samples in 100,000 distinct stacks, about 38 frames deep, on 16 threads. */
#include <stdio.h>

#include "base/clock.h"
#include "profile/writer.h"

enum { SAMPLES = 1000000, STACKS = 100000, FUNCTIONS = 20000, THREADS = 16 };
enum { FIRST_DEPTH = 24, MAX_DEPTH = 60, LONGEST_TAIL = 12 };

struct stack {
    uint32_t nodes[MAX_DEPTH];
    uint32_t depth;
};

/* Mostly near 0, as a program's time is mostly in a few places. */
static uint32_t skewed_below(uint32_t limit)
{
    double uniform = drand48();
    return uniform * uniform * uniform * limit;
}

static uint32_t below(uint32_t limit)
{
    return lrand48() % limit;
}

static void write_frames(struct profile_writer *writer)
{
    struct profile_binary server = {PROFILE_BINARY_UNKNOWN, "/opt/server", ""};
    uint32_t binary = profile_write_binary(writer, &server);
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        AUTO_FREE char *name = xformat("server::module%u::Handler%u::process", i % 97, i);
        AUTO_FREE char *file = xformat("/src/module%u.cc", i % 97);
        struct profile_frame frame = {.link_address = (uint64_t)i * 64, .binary = binary};
        profile_write_lines(writer, profile_write_frame(writer, &frame),
                            &(struct profile_line_text){name, file, i + 1}, 1, 0);
    }
}

/* Each stack branches from an earlier one. It ends in a node that is new, so it is distinct. */
static void write_stacks(struct profile_writer *writer, struct stack *stacks)
{
    uint32_t newest = 0;
    for (uint32_t i = 0; i < STACKS;) {
        struct stack stack = i ? stacks[below(i)] : (struct stack){0};
        stack.depth -= below(MIN(stack.depth, LONGEST_TAIL - 2) + 1);
        stack.depth = MIN(stack.depth, MAX_DEPTH - LONGEST_TAIL);
        uint32_t node = stack.depth ? stack.nodes[stack.depth - 1] : PROFILE_NO_NODE;
        for (uint32_t tail = i ? 1 + below(LONGEST_TAIL) : FIRST_DEPTH; tail--;)
            node = stack.nodes[stack.depth++] =
                profile_write_node(writer, node, skewed_below(FUNCTIONS));
        if (node > newest)
            stacks[i++] = stack;
        newest = MAX(newest, node);
    }
}

static void write_samples(struct profile_writer *writer, const struct stack *stacks)
{
    profile_write_metric(writer, &metric_samples);
    for (uint32_t i = 0; i < THREADS; i++)
        profile_write_thread(writer, &(struct profile_thread){100, 100 + i, "server", "worker"});
    for (uint32_t i = 0; i < SAMPLES; i++) {
        /* As in a recording, stacks are numbered in the order in which they are first seen. */
        uint32_t newest = i / (SAMPLES / STACKS);
        const struct stack *stack = &stacks[i % (SAMPLES / STACKS) ? skewed_below(newest) : newest];
        profile_write_sample(writer, &(struct profile_sample){
                                         .time_ns = (uint64_t)i * MILLISECOND / (THREADS / 2),
                                         .weight = 1,
                                         .node = stack->nodes[stack->depth - 1],
                                         .thread = below(THREADS),
                                     });
    }
}

static struct error *write_profile(const char *path)
{
    struct profile_origin origin = {"server", "x86_64", "perf", .period_ns = MILLISECOND};
    struct profile_writer *writer;
    TRY(profile_writer_open(path, &origin, &writer));
    AUTO_FREE struct stack *stacks = xcalloc(STACKS, sizeof *stacks);
    write_frames(writer);
    write_stacks(writer, stacks);
    write_samples(writer, stacks);
    profile_write_end(writer, 0);
    struct error *error = profile_writer_publish(writer) ?: profile_writer_flush(writer);
    profile_writer_close(writer);
    return error;
}

int main(int argc, char **argv)
{
    srand48(1);
    struct error *error = argc == 2 ? write_profile(argv[1]) : error_new("give a path");
    if (!error)
        return 0;
    fprintf(stderr, "large_profile: %s\n", error->message);
    error_free(error);
    return 1;
}
