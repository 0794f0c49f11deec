#include "agent/tracer/objects.h"

#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "agent/common/connection.h"
#include "agent/common/footprint.h"
#include "agent/tracer/contexts.h"
#include "agent/tracer/patch.h"
#include "agent/tracer/site_table.h"

enum { MOST_OBJECTS = 8192 };

static struct object *objects;
static _Atomic size_t object_count;
static unsigned long long loads, unloads; /* as the loader counts them */

bool objects_reserve(void)
{
    objects = footprint_map(NULL, MOST_OBJECTS * sizeof *objects);
    return objects;
}

void objects_give_back(void)
{
    if (objects)
        footprint_unmap(objects, MOST_OBJECTS * sizeof *objects);
}

static struct object *find(uintptr_t address)
{
    for (struct object *object = objects; object != objects + object_count; object++)
        if (object->number && object->start <= address && address < object->end)
            return object;
    return NULL;
}

const struct object *objects_find(uintptr_t address)
{
    return find(address);
}

struct extent {
    uintptr_t start, end;
    uintptr_t code_address; /* or 0 */
};

static struct extent measure(const struct dl_phdr_info *info)
{
    struct extent extent = {.start = UINTPTR_MAX};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD)
            continue;
        extent.start = MIN(extent.start, start);
        extent.end = MAX(extent.end, start + segment->p_memsz);
        if (segment->p_flags & PF_X)
            extent.code_address = start;
    }
    return extent;
}

static struct object *find_known(const struct dl_phdr_info *info, struct extent extent)
{
    struct object *object = find(extent.start);
    return object && object->loaded.segments == info->dlpi_phdr && object->end == extent.end
               ? object
               : NULL;
}

static int mark_present(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    struct object *object = find_known(info, measure(info));
    if (object)
        object->is_present = true;
    return 0;
}

static void forget_unloaded(void)
{
    dl_iterate_phdr(mark_present, NULL);
    for (struct object *object = objects; object != objects + object_count; object++) {
        if (object->number && !object->is_present) {
            agent.has_unloaded = true;
            object->number = 0;
            patch_release(object->patching);
            site_table_forget(object->start, object->end);
        }
        object->is_present = false;
    }
}

static struct object *find_room(void)
{
    for (struct object *object = objects; object != objects + object_count; object++)
        if (!object->number)
            return object;
    return object_count < MOST_OBJECTS ? &objects[object_count++] : NULL;
}

static int announce_if_new(struct dl_phdr_info *info, size_t size, void *is_opened)
{
    (void)size;
    struct extent extent = measure(info);
    uintptr_t own_address = (uintptr_t)&agent;
    struct object *object = extent.code_address && !find_known(info, extent) ? find_room() : NULL;
    uint32_t number = object ? ++agent.channel->object_count : 0;
    if (!number || number >= CHANNEL_OBJECTS)
        return 0;
    struct channel_object *shared = &agent.channel->objects[number];
    shared->code_address = extent.code_address;
    shared->load_bias = info->dlpi_addr;
    shared->tid = gettid();
    shared->is_program = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR);
    shared->is_agent = extent.start <= own_address && own_address < extent.end;
    shared->is_opened = *(bool *)is_opened;
    shared->is_announced = true;
    *object = (struct object){.is_new = true, .start = extent.start, .end = extent.end};
    loaded_object_init(&object->loaded, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    object->number = number;
    return 0;
}

static void act_on_answer(struct object *object)
{
    struct channel_object *shared = &agent.channel->objects[object->number];
    if (!connection_await(agent.channel, &shared->is_answered, false))
        return;
    if (shared->stops_clock)
        contexts_stop_clock();
    uint64_t offset = shared->answer_offset, size = shared->answer_size;
    if (offset % sizeof(uint64_t) || offset + size > CHANNEL_ANSWER_BYTES)
        agent.channel->is_damaged = true;
    else if (size)
        object->patching = patch_apply(&object->loaded, agent.channel->answers + offset, size);
}

/* As a callback of the loader's, this holds its lock, which is recursive. */
static int update(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (info->dlpi_subs != unloads)
        forget_unloaded();
    if (info->dlpi_adds != loads || !object_count)
        dl_iterate_phdr(announce_if_new, &(bool){object_count != 0});
    loads = info->dlpi_adds;
    unloads = info->dlpi_subs;
    for (struct object *object = objects; object != objects + object_count; object++) {
        if (object->is_new)
            act_on_answer(object);
        object->is_new = false;
    }
    return 1;
}

static int compare_counts(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    return info->dlpi_adds != loads || info->dlpi_subs != unloads ? 1 : -1;
}

bool objects_have_changed(void)
{
    return dl_iterate_phdr(compare_counts, NULL) > 0;
}

void objects_update(void)
{
    dl_iterate_phdr(update, NULL);
}
