/* Fails each allocation of the set-up in turn, and prints how many there are. To be linked with
 * --wrap for each of the functions below. */
#include "check.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

static int allocations_left = -1, mappings;

__typeof__(reallocarray) __real_reallocarray, __wrap_reallocarray;
__typeof__(mmap64) __real_mmap64, __wrap_mmap64;
__typeof__(munmap) __real_munmap, __wrap_munmap;

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
    return allocations_left-- ? __real_reallocarray(old, count, size) : NULL;
}

void *__wrap_mmap64(void *address, size_t size, int access, int flags, int file, off64_t offset)
{
    errno = ENOMEM;
    if (!allocations_left--)
        return MAP_FAILED;
    mappings++;
    return __real_mmap64(address, size, access, flags, file, offset);
}

int __wrap_munmap(void *address, size_t size)
{
    mappings--;
    return __real_munmap(address, size);
}

int main(void)
{
    backstay_free(backstay_new(NULL));
    size_t in_use = mallinfo2().uordblks;
    struct backstay *backstay;
    int allowed = 0;
    for (; allocations_left = allowed, !(backstay = backstay_new(NULL)); allowed++)
        CHECK(errno == ENOMEM && mappings == 0 && mallinfo2().uordblks == in_use);
    void *addresses[ROOM];
    enum backstay_end end;
    CHECK(backstay_walk(backstay, addresses, ROOM, &end) > 1 && end == BACKSTAY_END_ROOT);
    printf("%d\n", allowed);
    return EXIT_SUCCESS;
}
