#include "target/process_runtimes.h"

#include "runtime/reader/compiler.h"

/* A compiler may map part of its binary once more, to have it near the code that it generates. */
static bool shows(const struct code_region *region, const struct process_runtime *runtime)
{
    return region->image == runtime->image &&
           (region->load_bias == runtime->load_bias || process_runtime_kind(runtime)->compiler);
}

static void close_runtime(struct process_runtime *runtime, struct images *images)
{
    if (runtime->state)
        process_runtime_kind(runtime)->compiler->close(runtime->state);
    images_release(images, runtime->image);
}

static bool close_unless_mapped(struct process_runtime *runtime, const struct address_space *space)
{
    VECTOR_EACH(region, &space->regions)
        if (shows(region, runtime))
            return true;
    close_runtime(runtime, space->images);
    return false;
}

static void open_if_new(struct process_runtimes *runtimes, struct images *images,
                        const struct code_region *region)
{
    const struct runtime_binary *binary = images_get(images, region->image)->runtime;
    if (!binary || *binary->build.obstacle)
        return;
    VECTOR_EACH(runtime, &runtimes->all)
        if (shows(region, runtime))
            return;
    const struct compiler *compiler = binary->build.runtime->compiler;
    void *state =
        compiler ? compiler->open(&binary->build, &binary->file, region->load_bias) : NULL;
    images_hold(images, region->image);
    vector_push(&runtimes->all,
                (struct process_runtime){region->image, region->load_bias, binary, state});
    runtimes->version++;
}

void process_runtimes_update(struct process_runtimes *runtimes, const struct address_space *space)
{
    if (runtimes->space_version == space->version || !space->images->has_met_runtime)
        return;
    runtimes->space_version = space->version;
    size_t count = runtimes->all.count;
    vector_keep_if(runtime, &runtimes->all, close_unless_mapped(runtime, space));
    runtimes->version += runtimes->all.count != count;
    VECTOR_EACH(region, &space->regions)
        open_if_new(runtimes, space->images, region);
}

void process_runtimes_deinit(struct process_runtimes *runtimes, struct images *images)
{
    VECTOR_EACH(runtime, &runtimes->all)
        close_runtime(runtime, images);
    vector_deinit(&runtimes->all);
}

void process_runtimes_plan(const struct process_runtimes *runtimes, struct glimpse_plan *plan)
{
    plan->count = 0;
    VECTOR_EACH(runtime, &runtimes->all)
        if (process_runtime_kind(runtime)->interpreter && plan->count < GLIMPSE_MOST_RUNTIMES)
            plan->runtimes[plan->count++] =
                (struct planned_runtime){runtime->load_bias, runtime->binary->build};
}
