#include "agent/tracer/objects.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "agent/common/connection.h"
#include "agent/tracer/agent.h"
#include "agent/tracer/patch.h"
#include "agent/tracer/sites.h"

enum { MOST_OBJECTS = 8192 };

static struct object {
    struct object_extent extent;
    struct loaded_object loaded;
    struct patching *patching;
    bool is_present, is_new;
} objects[MOST_OBJECTS];
static _Atomic size_t object_count;
static unsigned long long loads, unloads; /* as the loader counts them */

static struct object *find(uintptr_t address)
{
    for (struct object *object = objects; object != objects + object_count; object++)
        if (object->extent.number && object->extent.start <= address &&
            address < object->extent.end)
            return object;
    return NULL;
}

const struct object_extent *objects_find(uintptr_t address)
{
    struct object *object = find(address);
    return object ? &object->extent : NULL;
}

static uintptr_t segment_end(const struct dl_phdr_info *info, uintptr_t address)
{
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at != info->dlpi_phdr + info->dlpi_phnum; at++)
        if (at->p_type == PT_LOAD && address - info->dlpi_addr - at->p_vaddr < at->p_memsz)
            return info->dlpi_addr + at->p_vaddr + at->p_memsz;
    return 0;
}

/* Returns an address in its code, or 0. */
static uintptr_t measure(const struct dl_phdr_info *info, struct object_extent *extent)
{
    uintptr_t code_address = 0;
    *extent = (struct object_extent){.start = UINTPTR_MAX};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            extent->eh_frame_header = start;
        if (segment->p_type != PT_LOAD)
            continue;
        extent->start = MIN(extent->start, start);
        extent->end = MAX(extent->end, start + segment->p_memsz);
        if (segment->p_flags & PF_X)
            code_address = start;
        if (segment->p_flags & PF_X && segment->p_flags & PF_R) {
            extent->code_start = start;
            extent->code_end = start + segment->p_memsz;
        }
    }
    extent->tables_end = segment_end(info, extent->eh_frame_header);
    return code_address;
}

static struct object *find_known(const struct dl_phdr_info *info,
                                 const struct object_extent *extent)
{
    struct object *object = find(extent->start);
    return object && object->loaded.segments == info->dlpi_phdr && object->extent.end == extent->end
               ? object
               : NULL;
}

static int mark_present(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    struct object_extent extent;
    measure(info, &extent);
    struct object *object = find_known(info, &extent);
    if (object)
        object->is_present = true;
    return 0;
}

static void forget_unloaded(void)
{
    dl_iterate_phdr(mark_present, NULL);
    for (struct object *object = objects; object != objects + object_count; object++) {
        if (object->extent.number && !object->is_present) {
            object->extent.number = 0;
            patch_release(object->patching);
            sites_forget(object->extent.start, object->extent.end);
        }
        object->is_present = false;
    }
}

static struct object *find_room(void)
{
    for (struct object *object = objects; object != objects + object_count; object++)
        if (!object->extent.number)
            return object;
    return object_count < MOST_OBJECTS ? &objects[object_count++] : NULL;
}

static int announce_if_new(struct dl_phdr_info *info, size_t size, void *is_opened)
{
    (void)size;
    struct object_extent extent;
    uintptr_t code_address = measure(info, &extent), own_address = (uintptr_t)objects;
    struct object *object = code_address && !find_known(info, &extent) ? find_room() : NULL;
    uint32_t number = object ? ++agent.channel->object_count : 0;
    if (!number || number >= CHANNEL_OBJECTS)
        return 0;
    struct channel_object *shared = &agent.channel->objects[number];
    shared->code_address = code_address;
    shared->load_bias = info->dlpi_addr;
    shared->tid = gettid();
    shared->is_program = (uintptr_t)info->dlpi_phdr == getauxval(AT_PHDR);
    shared->is_agent = extent.start <= own_address && own_address < extent.end;
    shared->is_opened = *(bool *)is_opened;
    shared->is_announced = true;
    *object = (struct object){
        extent, {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum}, .is_new = true};
    object->extent.number = number;
    return 0;
}

static void act_on_answer(struct object *object)
{
    struct channel_object *shared = &agent.channel->objects[object->extent.number];
    if (!connection_await(agent.channel, &shared->is_answered, false))
        return;
    uint64_t offset = shared->answer_offset, size = shared->answer_size;
    if (offset % sizeof(uint64_t) || offset + size > CHANNEL_ANSWER_BYTES) {
        agent.channel->is_damaged = true;
    } else if (size) {
        object->loaded.answer = agent.channel->answers + offset;
        object->loaded.answer_size = size;
        object->patching = patch_apply(&object->loaded);
    }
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
