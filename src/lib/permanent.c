#include "lib/permanent.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "arch/live.h"

static bool holds(const struct loaded_object *object, uint64_t address)
{
    return address && loaded_object_segment(object, address - object->load_bias, 0);
}

/* Each is known by an address in it. That of a function could be a stub in the program. */
static bool is_permanent(const struct dl_phdr_info *info)
{
    struct loaded_object object = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    return holds(&object, getauxval(AT_ENTRY)) || holds(&object, getauxval(AT_BASE)) ||
           holds(&object, getauxval(AT_SYSINFO_EHDR)) ||
           holds(&object, (uintptr_t)gnu_get_libc_version());
}

/* Has makecontext show the return address that it gives a new stack. */
static uint64_t context_root(void)
{
    uint64_t stack[64];
    ucontext_t context;
    if (getcontext(&context) != 0)
        return 0;
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = NULL;
    makecontext(&context, abort, 0);
    return live_return_of_new_context(&context);
}

static void mark_roots(struct loaded_object *object)
{
    uint64_t entry = getauxval(AT_ENTRY), loader = getauxval(AT_BASE), root = context_root();
    object->is_loader = holds(object, loader);
    if (object->is_loader)
        object->entry = ((const Elf64_Ehdr *)loader)->e_entry;
    else if (holds(object, entry))
        object->entry = entry - object->load_bias;
    if (holds(object, root))
        object->context_root = root - object->load_bias;
}

static struct code_region region_of(const struct loaded_object *object, uint32_t image)
{
    struct code_region region = {UINT64_MAX, 0, object->load_bias, image};
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            region.start = MIN(region.start, object->load_bias + segment->p_vaddr);
            region.end = MAX(region.end, object->load_bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    return region;
}

/* Returns 1, which ends the search, if memory runs out. */
static int consider(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct permanent_objects *permanent = context;
    if (permanent->count == MAX_PERMANENT_OBJECTS || !is_permanent(info))
        return 0;
    struct loaded_object *object = &permanent->objects[permanent->count];
    loaded_object_init(object, info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum);
    mark_roots(object);
    permanent->regions[permanent->count] = region_of(object, permanent->count + 1);
    permanent->count++;
    return !loaded_object_index(object);
}

static int compare_regions(const void *left, const void *right)
{
    const struct code_region *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

bool permanent_init(struct permanent_objects *permanent)
{
    if (dl_iterate_phdr(consider, permanent) != 0)
        return false;
    qsort(permanent->regions, permanent->count, sizeof *permanent->regions, compare_regions);
    return true;
}

void permanent_deinit(struct permanent_objects *permanent)
{
    for (size_t i = 0; i < permanent->count; i++)
        loaded_object_deinit(&permanent->objects[i]);
}
