#include "agent/tracer/patch.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "agent/common/footprint.h"
#include "agent/tracer/state.h"
#include "arch/hooks.h"
#include "arch/host_jumps.h"
#include "channel/patch_plan.h"

enum {
    LOWEST_ADDRESS = 1 << 16, /* null pointers must still fault */
    SEARCH_STEP = 1 << 20,
    MAX_PADS = 480, /* for the overlapping jumps of one object */
    MAX_STACK_ROOM = 1 << 30,
    RUNNABLE = PROT_READ | PROT_EXEC,
};

struct patching {
    const struct loaded_object *object;
    struct patch_plan *plan; /* a copy, which lasts while it is applied */
    struct patch_parts parts;
    size_t page_size;
    uint8_t *trampolines;
    size_t trampoline_size;
    size_t pad_count;
    uint8_t *pads[MAX_PADS]; /* pages on which overlapping jumps land */
};

static uint8_t *loaded(const struct patching *patching, uint64_t link_address)
{
    return (uint8_t *)(patching->object->load_bias + link_address);
}

static bool is_code(const ElfW(Phdr) * segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && (segment->p_flags & PF_R);
}

static bool holds_code(const struct loaded_object *object, uint64_t start, uint64_t size)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (is_code(segment) && segment->p_vaddr <= start &&
            start + size <= segment->p_vaddr + segment->p_memsz)
            return true;
    }
    return false;
}

static bool is_as_planned(const struct patching *patching)
{
    for (size_t i = 0; i < patching->plan->span_count; i++) {
        const struct patch_span *span = &patching->parts.spans[i];
        if (!holds_code(patching->object, span->start, span->size) ||
            patch_checksum(loaded(patching, span->start), span->size) != span->checksum)
            return false;
    }
    return true;
}

/* The space under the first thread's stack only looks free. */
static bool is_kept_for_stack(uintptr_t address)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    return getauxval(AT_RANDOM) - address < MIN(limit.rlim_cur, MAX_STACK_ROOM) + 2 * SEARCH_STEP;
}

/* Writable memory at exactly that address, or NULL. */
static uint8_t *map_at(uintptr_t address, size_t size)
{
    if (address < LOWEST_ADDRESS || is_kept_for_stack(address + size))
        return NULL;
    void *mapped = footprint_map((void *)address, size);
    if (mapped && (uintptr_t)mapped != address)
        footprint_unmap(mapped, size);
    return (uintptr_t)mapped == address ? mapped : NULL;
}

/* The highest free place between two addresses. */
static uint8_t *map_between(const struct patching *patching, uintptr_t low, uintptr_t high)
{
    size_t size = patching->trampoline_size;
    uint8_t *mapped = NULL;
    for (uintptr_t at = (high - size) & ~(patching->page_size - 1);
         !mapped && low <= at && at < high; at -= SEARCH_STEP)
        mapped = map_at(at, size);
    return mapped;
}

static bool has_overlaps(const struct patching *patching)
{
    size_t count = patching->plan->edit_count;
    return count && patching->parts.edits[count - 1].kind == PATCH_OVERLAP;
}

/* Below the object is out of the heap's way. But overlaps borrow from the distances of other jumps,
 * and near address 0 only those that lead upward are of use. */
static uint8_t *map_within_reach(const struct patching *patching)
{
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (size_t i = 0; i < patching->object->segment_count; i++) {
        const ElfW(Phdr) *segment = &patching->object->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        low = MIN(low, (uintptr_t)loaded(patching, segment->p_vaddr));
        high = MAX(high, (uintptr_t)loaded(patching, segment->p_vaddr + segment->p_memsz));
    }
    uint8_t *mapped = NULL;
    if (low > HOST_JUMP_REACH || !has_overlaps(patching))
        mapped = map_between(patching, high - MIN(high, HOST_JUMP_REACH), low);
    return mapped ? mapped : map_between(patching, high, low + HOST_JUMP_REACH);
}

static void fill_trampolines(const struct patching *patching)
{
    uint8_t *trampolines = patching->trampolines;
    memcpy(trampolines, patching->parts.trampolines, patching->trampoline_size);
    memcpy(trampolines, hook_patches.stubs, sizeof hook_patches.stubs);
    for (size_t i = 0; i < patching->plan->fixup_count; i++)
        host_add_distance(trampolines + patching->parts.fixups[i],
                          patching->object->load_bias - (uintptr_t)trampolines);
    __builtin___clear_cache((char *)trampolines, (char *)trampolines + patching->trampoline_size);
}

/* The code stays executable throughout, because it may be libc's. */
static bool set_writable(const struct patching *patching, bool is_writable)
{
    bool is_done = true;
    for (size_t i = 0; i < patching->object->segment_count; i++) {
        const ElfW(Phdr) *segment = &patching->object->segments[i];
        uint8_t *start = loaded(patching, segment->p_vaddr);
        size_t lead = (uintptr_t)start % patching->page_size;
        int access = RUNNABLE | (is_writable || segment->p_flags & PF_W ? PROT_WRITE : 0);
        if (is_code(segment))
            is_done &= mprotect(start - lead, lead + segment->p_memsz, access) == 0;
    }
    return is_done;
}

static bool own_pad(struct patching *patching, uintptr_t address)
{
    uintptr_t page = address & ~(patching->page_size - 1);
    for (size_t i = 0; i < patching->pad_count; i++)
        if ((uintptr_t)patching->pads[i] == page)
            return true;
    uint8_t *pad = patching->pad_count < MAX_PADS ? map_at(page, patching->page_size) : NULL;
    if (pad)
        patching->pads[patching->pad_count++] = pad;
    return pad && mprotect(pad, patching->page_size, RUNNABLE | PROT_WRITE) == 0;
}

static bool claim_landing(struct patching *patching, uintptr_t landing)
{
    static const uint8_t unused[2 * HOST_FAR_JUMP_SIZE];
    /* A jump that is there already may end in zeros, but does not start with them. */
    uintptr_t from = landing - HOST_FAR_JUMP_SIZE;
    return own_pad(patching, from) && own_pad(patching, from + sizeof unused - 1) &&
           memcmp((void *)from, unused, sizeof unused) == 0;
}

static bool overlap(struct patching *patching, uint8_t *at, unsigned room, uintptr_t trampoline)
{
    for (unsigned size = 1; size <= room; size++) {
        uintptr_t landing = host_overlap_target(at, size);
        if (!claim_landing(patching, landing))
            continue;
        host_write_far_jump((uint8_t *)landing, trampoline);
        host_write_overlap(at, size);
        return true;
    }
    return false;
}

static void make_edit(struct patching *patching, size_t index)
{
    const struct patch_edit *edit = &patching->parts.edits[index];
    uint8_t *at = loaded(patching, edit->address);
    uintptr_t trampoline = (uintptr_t)patching->trampolines + edit->trampoline;
    if (edit->kind == PATCH_JUMP)
        host_write_jump(at, trampoline);
    else if (edit->kind == PATCH_SHORT)
        for (unsigned i = 0; i < edit->room; i++)
            ((volatile uint8_t *)at)[i] = edit->short_jump[i];
    else if (!HOST_FAR_JUMP_SIZE ||
             !holds_code(patching->object, edit->address, edit->room + sizeof(int32_t)) ||
             !overlap(patching, at, edit->room, trampoline))
        patching->parts.failed_edits[index] = true;
}

static enum patch_failure apply(struct patching *patching)
{
    size_t size = patching->trampoline_size;
    if (host_has_shadow_stack())
        return PATCH_SHADOW_STACK;
    if (!is_as_planned(patching))
        return PATCH_CHANGED;
    if (!(patching->trampolines = map_within_reach(patching)))
        return PATCH_NO_SPACE;
    fill_trampolines(patching);
    bool is_writable =
        mprotect(patching->trampolines, size, RUNNABLE) == 0 && set_writable(patching, true);
    for (size_t i = 0; is_writable && i < patching->plan->edit_count; i++)
        make_edit(patching, i);
    for (size_t i = 0; i < patching->pad_count; i++)
        mprotect(patching->pads[i], patching->page_size, RUNNABLE);
    set_writable(patching, false);
    return is_writable ? PATCH_APPLIED : PATCH_UNWRITABLE;
}

static enum patch_failure apply_copy(struct patching *patching, const struct loaded_object *object,
                                     void *answer, size_t size, struct patch_plan *copy)
{
    memcpy(copy, answer, size);
    if (!patch_plan_is_intact(copy, size)) {
        agent.channel->is_damaged = true;
        return PATCH_CHANGED;
    }
    *patching = (struct patching){object, copy, patch_plan_parts(copy), getauxval(AT_PAGESZ),
                                  .trampoline_size = copy->trampoline_size};
    patching->parts.failed_edits = (_Atomic uint8_t *)answer + size - copy->edit_count;
    return apply(patching);
}

struct patching *patch_apply(const struct loaded_object *object, void *answer, size_t size)
{
    struct patching *patching = footprint_map(NULL, sizeof *patching);
    struct patch_plan *copy = footprint_map(NULL, size);
    enum patch_failure failure =
        patching && copy ? apply_copy(patching, object, answer, size, copy) : PATCH_NO_MEMORY;
    if (failure)
        ((struct patch_plan *)answer)->failure = failure;
    if (copy)
        footprint_unmap(copy, size);
    return patching;
}

void patch_release(struct patching *patching)
{
    if (!patching)
        return;
    for (size_t i = 0; i < patching->pad_count; i++)
        footprint_unmap(patching->pads[i], patching->page_size);
    if (patching->trampolines)
        footprint_unmap(patching->trampolines, patching->trampoline_size);
    footprint_unmap(patching, sizeof *patching);
}
