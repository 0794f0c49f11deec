#include "trace/objects.h"

#include "base/clock.h"
#include "launch/doorbell.h"
#include "trace/advice.h"
#include "trace/clock_risk.h"

void trace_objects_deinit(struct trace_objects *objects)
{
    vector_deinit(&objects->all);
    vector_deinit(&objects->unanswered);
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
    struct image *image = trace_objects_image(objects, number);
    struct profile_writer *writer = objects->pipeline->log.writer;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    bool needs_samples =
        objects->planner->plan && image->binary &&
        objects->planner->plan(objects->planner->context, image, is_program, writer, &bytes);
    if (bytes.size > CHANNEL_ANSWER_BYTES - objects->answer_bytes) {
        AUTO_FREE char *note = xformat("%s was not patched: all patches together may take %d MB",
                                       image->path, CHANNEL_ANSWER_BYTES >> 20);
        profile_write_note(writer, note);
        bytes.size = 0;
    }
    struct trace_answer answer = {number, objects->answer_bytes, bytes.size};
    /* The agent's wrappers guard the C library's own ways to such calls. */
    answer.is_c_runtime = image->binary && trace_advice_is_c_runtime(binary_file(image->binary));
    answer.stops_clock = image->binary && !answer.is_c_runtime &&
                         objects->reader->mode != CHANNEL_COUNTS && clock_risk_is_in(image->binary);
    if (needs_samples || answer.stops_clock ||
        (image->binary && trace_advice_has_entry_hooks(binary_file(image->binary))))
        objects->on_entry_hooks(objects->context);
    if (bytes.size)
        memcpy(objects->reader->channel->answers + answer.offset, bytes.bytes, bytes.size);
    objects->answer_bytes += roundup(bytes.size, sizeof(uint64_t));
    return answer;
}

static uint32_t open_image(struct trace_objects *objects, const struct channel_object *announced)
{
    struct images *images = &objects->pipeline->target.images;
    struct image_search search = {images, announced->tid, announced->code_address};
    images->system->each_mapping(images->system->context, search.tid, open_if_sought, &search);
    objects->unfound_count += !search.image;
    return search.image ?: IMAGE_UNKNOWN;
}

static struct trace_answer *find_answer(struct trace_objects *objects, uint32_t image,
                                        bool is_program)
{
    uint32_t number = vector_intern(&objects->answers, &objects->answer_numbers, image,
                                    plan(objects, image, is_program));
    return &objects->answers.items[number];
}

static void answer_if_announced(struct trace_objects *objects, uint32_t number)
{
    struct channel_object announced;
    if (!trace_reader_object(objects->reader, number, &announced))
        return;
    struct channel_object *shared = &objects->reader->channel->objects[number];
    uint32_t image = open_image(objects, &announced);
    objects->all.items[number] = (struct trace_object){image, announced.load_bias};
    if (announced.is_agent && !announced.is_program) {
        objects->agent_image = image;
    } else {
        struct trace_answer *answer = find_answer(objects, image, announced.is_program);
        answer->was_opened |= announced.is_opened;
        shared->answer_offset = answer->offset;
        shared->answer_size = answer->size;
        shared->stops_clock = answer->stops_clock;
        objects->all.items[number].is_c_runtime = answer->is_c_runtime;
    }
    doorbell_raise(&shared->is_answered);
}

void trace_objects_serve(struct trace_objects *objects)
{
    for (uint32_t last = trace_reader_last_object(objects->reader); objects->all.count <= last;) {
        if (objects->all.count)
            vector_push(&objects->unanswered, objects->all.count);
        vector_push(&objects->all, (struct trace_object){IMAGE_NONE});
    }
    VECTOR_EACH(number, &objects->unanswered)
        answer_if_announced(objects, *number);
    vector_keep_if(number, &objects->unanswered, !objects->all.items[*number].image);
}

void trace_objects_review(struct trace_objects *objects)
{
    const struct trace_planner *planner = objects->planner;
    VECTOR_EACH(given, &objects->answers) {
        if (!planner->review || !given->size)
            continue;
        AUTO(buffer_deinit) struct buffer copy = {0};
        buffer_bytes(&copy, objects->reader->channel->answers + given->offset, given->size);
        objects->reader->is_damaged |=
            !planner->review(planner->context, trace_objects_image(objects, given->image),
                             objects->pipeline->log.writer, &copy);
    }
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

bool trace_objects_is_c_runtime(const struct trace_objects *objects, uint32_t number)
{
    return number < objects->all.count && objects->all.items[number].is_c_runtime;
}

struct binary *trace_objects_common_binary(const struct trace_objects *objects,
                                           struct walk_frame one, struct walk_frame other)
{
    return one.image == other.image ? trace_objects_image(objects, one.image)->binary : NULL;
}

bool trace_objects_are_namesakes(const struct trace_objects *objects, struct walk_frame one,
                                 struct walk_frame other)
{
    struct binary *binary = trace_objects_common_binary(objects, one, other);
    if (!binary)
        return false;
    const struct place *places;
    binary_locate(binary, one.link_address, &places);
    AUTO_FREE char *name = xstrdup(places->function);
    binary_locate(binary, other.link_address, &places);
    return strcmp(name, places->function) == 0;
}
