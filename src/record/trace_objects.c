#include "record/trace_objects.h"

#include "base/clock.h"
#include "record/proc.h"
#include "record/trace_advice.h"
#include "record/trace_channel.h"

void trace_objects_deinit(struct trace_objects *objects)
{
    vector_deinit(&objects->all);
    vector_deinit(&objects->answers);
    map_deinit(&objects->answer_numbers);
}

struct image_search {
    struct images *images;
    pid_t tid;
    uint64_t address;
    uint32_t image;
};

static void open_if_sought(void *context, const struct mapping *mapping, bool is_code)
{
    (void)is_code;
    struct image_search *search = context;
    struct event notice = {EVENT_MAPPING, clock_now_ns(), search->tid, search->tid,
                           .mapping = *mapping};
    if (mapping->start <= search->address && search->address < mapping->end)
        search->image = images_map(search->images, &notice).image ?: IMAGE_UNKNOWN;
}

static struct trace_answer plan(struct trace_objects *objects, uint32_t number, bool is_program)
{
    struct image *image = images_get(objects->images, number);
    struct profile_writer *writer = objects->images->writer;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    if (objects->planner->plan && image->binary)
        objects->planner->plan(objects->planner->context, image, is_program, writer, &bytes);
    if (bytes.size > CHANNEL_ANSWER_BYTES - objects->answer_bytes) {
        AUTO_FREE char *note = xformat("%s was not patched: all patches together may take %d MB",
                                       image->path, CHANNEL_ANSWER_BYTES >> 20);
        profile_write_note(writer, note);
        bytes.size = 0;
    }
    if (bytes.size || (image->binary && trace_advice_has_entry_hooks(binary_file(image->binary))))
        objects->on_entry_hooks(objects->context);
    struct trace_answer answer = {number, objects->answer_bytes, bytes.size};
    if (bytes.size)
        memcpy(objects->channel->answers + answer.offset, bytes.bytes, bytes.size);
    objects->answer_bytes += roundup(bytes.size, sizeof(uint64_t));
    return answer;
}

static struct trace_object answer(struct trace_objects *objects, struct channel_object *shared)
{
    struct image_search search = {objects->images, shared->pid, shared->code_address,
                                  IMAGE_UNKNOWN};
    proc_each_mapping(search.tid, open_if_sought, &search);
    bool is_program = shared->is_program;
    if (is_program || !shared->is_agent) {
        uint32_t number =
            map_intern(&objects->answer_numbers, search.image, objects->answers.count);
        if (number == objects->answers.count)
            vector_push(&objects->answers, plan(objects, search.image, is_program));
        objects->answers.items[number].was_opened |= shared->is_opened;
        shared->answer_offset = objects->answers.items[number].offset;
        shared->answer_size = objects->answers.items[number].size;
    } else {
        objects->agent_image = search.image;
    }
    struct trace_object object = {search.image, shared->load_bias};
    trace_channel_raise(&shared->is_answered);
    return object;
}

void trace_objects_serve(struct trace_objects *objects)
{
    uint32_t count = objects->channel->object_count;
    while (objects->all.count <= MIN(count, CHANNEL_OBJECTS - 1))
        vector_push(&objects->all,
                    (struct trace_object){objects->all.count ? IMAGE_NONE : IMAGE_UNKNOWN});
    for (size_t number = objects->settled_count; number < objects->all.count; number++) {
        struct trace_object *object = &objects->all.items[number];
        if (!object->image && objects->channel->objects[number].is_announced)
            *object = answer(objects, &objects->channel->objects[number]);
        if (object->image && number == objects->settled_count)
            objects->settled_count++;
    }
}

void trace_objects_review(struct trace_objects *objects)
{
    const struct trace_planner *planner = objects->planner;
    VECTOR_EACH(given, &objects->answers)
        if (planner->review && given->size)
            planner->review(planner->context, images_get(objects->images, given->image),
                            objects->images->writer, objects->channel->answers + given->offset,
                            given->size);
}

struct walk_frame trace_objects_resolve(const struct trace_objects *objects, uint32_t number,
                                        uint64_t address)
{
    const struct trace_object *object =
        number < objects->all.count ? &objects->all.items[number] : NULL;
    if (!object || !object->image)
        return (struct walk_frame){address, IMAGE_UNKNOWN};
    return (struct walk_frame){address - object->load_bias, object->image};
}
