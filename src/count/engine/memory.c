#include "count/engine/memory.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "count/engine/regions.h"

#define GIGABYTE (1UL << 30)

enum { PROTECTIONS = PROT_READ | PROT_WRITE | PROT_EXEC, LARGEST_NEAR_DATA = 32 << 20 };

struct memory_layout memory_layout;

static uint64_t heap_start, heap_end;

void memory_init(uint64_t shift)
{
    uint64_t top = MACHINE_HIGHEST_ADDRESS - shift, program = top - 96 * GIGABYTE;
    memory_layout = (struct memory_layout){program - CACHE_SIZE, program, top - 16 * GIGABYTE, top};
}

void memory_start_heap(uint64_t address)
{
    heap_start = heap_end = address;
}

/* Large data keeps away, which leaves the room near the translations to code. 0 leaves the choice
 * to the kernel. */
static uint64_t choose_address(uint64_t size, bool is_data)
{
    uint64_t ceiling =
        memory_layout.cache - (is_data && size > LARGEST_NEAR_DATA ? 2 * GIGABYTE : 0);
    uint64_t address = regions_find_room(size, MACHINE_LOWEST_ADDRESS, ceiling);
    return size <= 64 * GIGABYTE && address ? address
                                            : regions_find_room(size, 0, MACHINE_OVERFLOW_ADDRESS);
}

/* The engine must be able to read code. */
static uint64_t readable(uint64_t protection)
{
    return protection & PROT_EXEC ? protection | PROT_READ : protection;
}

/* The kernel passes over a mere hint if it would rather align the memory for huge pages. */
static long map_at_chosen(const uint64_t given[6])
{
    uint64_t chosen = choose_address(page_ceiling(given[1]), given[3] & MAP_ANONYMOUS);
    long address = !chosen ? -ENOMEM
                           : machine_program_call(SYS_mmap, OWN_SIX(chosen, given[1], given[2],
                                                                    given[3] | MAP_FIXED_NOREPLACE,
                                                                    given[4], given[5]));
    if (own_is_error(address))
        address = machine_program_call(SYS_mmap, given);
    if (!own_is_error(address) && (uint64_t)address != chosen)
        connection_note(SIGN_STRAY_ADDRESSES);
    return address;
}

static long map(const uint64_t given[6])
{
    uint64_t size = page_ceiling(given[1]), flags = given[3];
    uint64_t arguments[6] = {given[0], given[1], readable(given[2]), flags, given[4], given[5]};
    if (flags & MAP_FIXED && cache_overlaps(given[0], given[0] + size))
        return CALL_REFUSED;
    bool is_chosen =
        !given[0] && !(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE | MACHINE_LOW_MAPPING));
    long address = is_chosen ? map_at_chosen(arguments) : machine_program_call(SYS_mmap, arguments);
    if (own_is_error(address))
        return address;
    struct stat status = {0};
    if (!(flags & MAP_ANONYMOUS))
        OWN_CALL(fstat, given[4], &status);
    regions_add((struct region){address, address + size, arguments[2] & PROTECTIONS,
                                (flags & MAP_TYPE) != MAP_PRIVATE,
                                S_ISREG(status.st_mode) ? status.st_ino : 0});
    return address;
}

long memory_map(uint64_t address, uint64_t size, int protection, int flags, int fd, uint64_t offset)
{
    return map(OWN_SIX(address, size, protection, flags, fd, offset));
}

static long unmap(const uint64_t arguments[6])
{
    uint64_t start = arguments[0], end = start + page_ceiling(arguments[1]);
    if (cache_overlaps(start, end))
        return CALL_REFUSED;
    long result = machine_program_call(SYS_munmap, arguments);
    if (result == 0)
        regions_remove(start, end);
    return result;
}

static long protect(long number, const uint64_t given[6])
{
    uint64_t start = given[0], end = start + page_ceiling(given[1]);
    long result =
        machine_program_call(number, OWN_SIX(start, given[1], readable(given[2]), given[3], 0, 0));
    if (result != 0 || start == end)
        return result;
    const struct region *region = regions_from(start);
    if (given[2] & PROT_GROWSDOWN && region)
        start = MIN(start, region->start);
    regions_protect(start, end, readable(given[2]) & PROTECTIONS);
    return 0;
}

/* The kernel would choose the new place. So one is reserved, and the mapping moved onto that. */
static long move_to_chosen(const uint64_t given[6])
{
    uint64_t size = page_ceiling(given[2]);
    long result = machine_program_call(SYS_mremap, OWN_SIX(given[0], given[1], given[2], 0, 0, 0));
    if (result != -ENOMEM)
        return result;
    long room = map_at_chosen(
        OWN_SIX(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (own_is_error(room))
        return machine_program_call(SYS_mremap, given);
    result = machine_program_call(
        SYS_mremap, OWN_SIX(given[0], given[1], given[2], MREMAP_MAYMOVE | MREMAP_FIXED, room, 0));
    if (own_is_error(result))
        OWN_CALL(munmap, room, size);
    return result;
}

static long remap(const uint64_t given[6])
{
    const struct region *old = regions_from(given[0]);
    struct region region = old ? *old : (struct region){0};
    long address = given[3] == MREMAP_MAYMOVE ? move_to_chosen(given)
                                              : machine_program_call(SYS_mremap, given);
    if (own_is_error(address))
        return address;
    if (given[3] & MREMAP_DONTUNMAP)
        regions_touch(given[0], given[0] + page_ceiling(given[1]));
    else
        regions_remove(given[0], given[0] + page_ceiling(given[1]));
    regions_add((struct region){address, address + page_ceiling(given[2]), region.protection,
                                region.is_shared, region.inode});
    return address;
}

/* The kernel's own heap belongs to the engine's executable. */
static long move_heap_end(uint64_t end)
{
    uint64_t old = page_ceiling(heap_end), wanted = page_ceiling(end);
    if (end < heap_start || wanted < end)
        return heap_end;
    if (wanted > old &&
        own_is_error(memory_map(old, wanted - old, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0)))
        return heap_end;
    if (wanted < old)
        unmap(OWN_SIX(wanted, old - wanted, 0, 0, 0, 0));
    return heap_end = end;
}

static long attach_segment(const uint64_t arguments[6])
{
    long address = machine_program_call(SYS_shmat, arguments);
    struct shmid_ds status = {0};
    if (own_is_error(address) || OWN_CALL(shmctl, arguments[0], IPC_STAT, &status) != 0)
        return address;
    int protection = PROT_READ | (arguments[2] & SHM_RDONLY ? 0 : PROT_WRITE) |
                     (arguments[2] & SHM_EXEC ? PROT_EXEC : 0);
    /* With an inode, it is not joined to its neighbours. */
    regions_add((struct region){address, address + page_ceiling(status.shm_segsz), protection, true,
                                UINT64_MAX});
    return address;
}

static long detach_segment(const uint64_t arguments[6])
{
    long result = machine_program_call(SYS_shmdt, arguments);
    const struct region *region = regions_from(arguments[0]);
    if (result == 0 && region && region->start == arguments[0])
        regions_remove(region->start, region->end);
    return result;
}

/* Otherwise all that the engine has reserved would be brought into memory, or count as locked. */
static long lock_all(const uint64_t arguments[6])
{
    uint64_t flags = arguments[0];
    if (!(flags & (MCL_CURRENT | MCL_FUTURE)) || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
        return -EINVAL;
    for (const struct region *region = regions_from(0); region && flags & MCL_CURRENT;
         region = regions_from(region->end)) {
        long result = OWN_CALL(mlock2, region->start, region->end - region->start, MLOCK_ONFAULT);
        if (result != 0 && region->end != memory_layout.stack_top)
            return result;
    }
    return flags & MCL_FUTURE ? OWN_CALL(mlockall, MCL_FUTURE | MCL_ONFAULT) : 0;
}

static long make_call(long number, const uint64_t arguments[6])
{
    switch (number) {
    case SYS_mmap:
        return map(arguments);
    case SYS_munmap:
        return unmap(arguments);
    case SYS_mremap:
        return remap(arguments);
    case SYS_brk:
        return move_heap_end(arguments[0]);
    case SYS_shmat:
        return attach_segment(arguments);
    case SYS_shmdt:
        return detach_segment(arguments);
    case SYS_mlockall:
        return lock_all(arguments);
    case SYS_madvise: /* which can bring back a file's own bytes */
        if (arguments[2] == MADV_DONTNEED)
            regions_touch(arguments[0], arguments[0] + arguments[1]);
        return machine_program_call(number, arguments);
    default:
        return protect(number, arguments);
    }
}

long memory_call(struct thread *thread, long number, const uint64_t arguments[6])
{
    (void)thread;
    lock_take(&engine_lock);
    long result = make_call(number, arguments);
    lock_release(&engine_lock);
    return result;
}
