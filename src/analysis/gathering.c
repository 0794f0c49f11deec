#include "analysis/gathering.h"

#include "base/hash.h"
#include "profile/identity.h"

enum { MOST_NOTES = 100 };

#define EACH_NUMBERING(gathering)                                                                  \
    {                                                                                              \
        &(gathering)->binaries, &(gathering)->frames, &(gathering)->nodes,                         \
            &(gathering)->processes, &(gathering)->threads, &(gathering)->endings                  \
    }

void gathering_init(struct gathering *gathering)
{
    *gathering = (struct gathering){0};
    profile_init(&gathering->profile);
    map_set(&gathering->endings.by_content, hash_text(""), PROFILE_WHOLE);
}

void gathering_deinit(struct gathering *gathering)
{
    struct numbering *all[] = EACH_NUMBERING(gathering);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        vector_deinit(&all[i]->by_old);
        map_deinit(&all[i]->by_content);
    }
    map_deinit(&gathering->sources);
    vector_deinit(&gathering->path);
    profile_deinit(&gathering->profile);
}

void gathering_take_from(struct gathering *gathering, const struct profile *from)
{
    struct numbering *all[] = EACH_NUMBERING(gathering);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i]->by_old.count = 0;
    gathering->from = from;
    gathering->sources_seen = 0;
}

void gathering_forget_nodes(struct gathering *gathering, size_t first)
{
    gathering->nodes.by_old.count = MIN(gathering->nodes.by_old.count, first);
}

static bool is_known(const struct numbering *numbering, uint32_t old)
{
    return old < numbering->by_old.count && numbering->by_old.items[old];
}

static uint32_t known_as(const struct numbering *numbering, uint32_t old)
{
    return numbering->by_old.items[old] - 1;
}

/* Numbers an item by its content. Returns whether it is new, and so is to have the number `count`.
 */
static bool learn(struct numbering *numbering, uint32_t old, uint64_t content, size_t count)
{
    vector_fill_to(&numbering->by_old, (size_t)old + 1);
    numbering->by_old.items[old] = map_intern(&numbering->by_content, content, count) + 1;
    return known_as(numbering, old) == count;
}

static void keep(struct gathering *gathering, const char **text)
{
    *text = string_pool_keep(&gathering->profile.strings, *text);
}

static uint32_t take_binary(struct gathering *gathering, uint32_t old)
{
    if (is_known(&gathering->binaries, old))
        return known_as(&gathering->binaries, old);
    struct profile_binary binary = gathering->from->binaries.items[old];
    if (learn(&gathering->binaries, old, identity_of_binary(&binary),
              gathering->profile.binaries.count)) {
        keep(gathering, &binary.path);
        keep(gathering, &binary.build_id);
        vector_push(&gathering->profile.binaries, binary);
    }
    return known_as(&gathering->binaries, old);
}

static uint32_t take_frame(struct gathering *gathering, uint32_t old)
{
    if (is_known(&gathering->frames, old))
        return known_as(&gathering->frames, old);
    const struct profile *from = gathering->from;
    struct profile *profile = &gathering->profile;
    struct profile_frame frame = from->frames.items[old];
    uint32_t count = frame.line_count, number = profile->frames.count;
    const struct profile_line *lines = count ? &from->lines.items[frame.first_line] : NULL;
    frame.binary = take_binary(gathering, frame.binary);
    if (!learn(&gathering->frames, old, identity_of_frame(from, &frame), number))
        return known_as(&gathering->frames, old);
    frame.line_count = 0;
    vector_push(&profile->frames, frame);
    for (uint32_t i = 0; i < count; i++)
        profile_add_line(profile, number, from->functions.items[lines[i].function].name,
                         lines[i].file, lines[i].number);
    if (!count)
        profile_add_line(profile, number, "[unknown]", "", 0);
    return number;
}

static uint32_t take_node(struct gathering *gathering, uint32_t leaf)
{
    const struct profile_node *nodes = gathering->from->nodes.items;
    struct numbering *numbering = &gathering->nodes;
    for (uint32_t old = leaf; old != PROFILE_NO_NODE && !is_known(numbering, old);
         old = nodes[old].parent)
        vector_push(&gathering->path, old);
    while (gathering->path.count) {
        uint32_t old = gathering->path.items[--gathering->path.count], parent = nodes[old].parent;
        struct profile_node node = {parent == PROFILE_NO_NODE ? parent
                                                              : known_as(numbering, parent),
                                    take_frame(gathering, nodes[old].frame), PROFILE_NO_FRAME};
        if (learn(numbering, old, map_pair(node.parent, node.frame),
                  gathering->profile.nodes.count))
            vector_push(&gathering->profile.nodes, node);
    }
    return known_as(numbering, leaf);
}

static struct profile_process copy_process(struct gathering *gathering, uint32_t old)
{
    struct profile_process process = gathering->from->processes.items[old];
    keep(gathering, &process.name);
    keep(gathering, &process.command);
    keep(gathering, &process.title);
    keep(gathering, &process.cgroup);
    return process;
}

static uint32_t take_process(struct gathering *gathering, uint32_t old)
{
    const struct profile_process *process = &gathering->from->processes.items[old];
    uint64_t content = hash_mix(hash_mix(0, process->pid), process->start_ns);
    if (learn(&gathering->processes, old, content, gathering->profile.processes.count))
        vector_push(&gathering->profile.processes, copy_process(gathering, old));
    return known_as(&gathering->processes, old);
}

uint32_t gathering_thread(struct gathering *gathering, uint32_t old)
{
    if (is_known(&gathering->threads, old))
        return known_as(&gathering->threads, old);
    struct profile_thread thread = gathering->from->threads.items[old];
    thread.process = thread.process ? take_process(gathering, thread.process - 1) + 1 : 0;
    if (learn(&gathering->threads, old, identity_of_thread(&thread),
              gathering->profile.threads.count)) {
        keep(gathering, &thread.name);
        keep(gathering, &thread.process_name);
        vector_push(&gathering->profile.threads, thread);
    }
    return known_as(&gathering->threads, old);
}

static uint16_t take_ending(struct gathering *gathering, uint16_t old)
{
    struct profile_ending ending = gathering->from->endings.items[old];
    if (!is_known(&gathering->endings, old) &&
        learn(&gathering->endings, old, hash_text(ending.reason),
              gathering->profile.endings.count)) {
        keep(gathering, &ending.reason);
        vector_push(&gathering->profile.endings, ending);
    }
    return known_as(&gathering->endings, old);
}

struct profile_sample gathering_sample(struct gathering *gathering, struct profile_sample sample)
{
    sample.node = take_node(gathering, sample.node);
    sample.thread = gathering_thread(gathering, sample.thread);
    sample.ending = take_ending(gathering, sample.ending);
    return sample;
}

static void take_origin(struct gathering *gathering)
{
    struct profile *profile = &gathering->profile;
    profile->origin = gathering->from->origin;
    keep(gathering, &profile->origin.command);
    keep(gathering, &profile->origin.machine);
    keep(gathering, &profile->origin.sampler);
    for (enum profile_list list = 0; list < PROFILE_LISTS; list++)
        vector_push(&profile->merged[list], profile_list_text(profile, list));
    vector_append(&profile->metrics, &gathering->from->metrics);
    VECTOR_EACH(metric, &profile->metrics)
        keep(gathering, &metric->name);
}

static void take_note(struct gathering *gathering, const char *note)
{
    keep(gathering, &note);
    VECTOR_EACH(known, &gathering->profile.notes)
        if (*known == note)
            return;
    vector_push(&gathering->profile.notes, note);
}

static void take_source(struct gathering *gathering, struct profile_source source)
{
    source.binary = take_binary(gathering, source.binary);
    keep(gathering, &source.path);
    uint64_t content = hash_mix(hash_text(source.path), source.binary);
    (void)vector_intern(&gathering->profile.sources, &gathering->sources, content, source);
}

void gathering_describe(struct gathering *gathering, bool expects_more)
{
    const struct profile *from = gathering->from;
    struct profile *profile = &gathering->profile;
    if (!profile->metrics.count)
        take_origin(gathering);
    VECTOR_EACH(note, &from->notes)
        if (profile->notes.count < MOST_NOTES)
            take_note(gathering, *note);
    for (uint32_t old = 0; old < from->processes.count; old++) {
        if (!is_known(&gathering->processes, old))
            continue;
        struct profile_process *process =
            &profile->processes.items[known_as(&gathering->processes, old)];
        if (!process->has_end || !process->is_cpu_final)
            *process = copy_process(gathering, old);
    }
    for (; gathering->sources_seen < from->sources.count; gathering->sources_seen++) {
        struct profile_source source = from->sources.items[gathering->sources_seen];
        if (expects_more || is_known(&gathering->binaries, source.binary))
            take_source(gathering, source);
    }
}
