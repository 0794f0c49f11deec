#include "agent/sampler/safe_read.h"

#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "lib/own_memory.h"

size_t safe_read_after_probing(void *to, uint64_t from, size_t size)
{
    uint64_t end = from;
    while (end < from + size && own_memory_is_readable(end))
        end = (end | (SMALLEST_PAGE - 1)) + 1;
    size = MIN(size, end - from);
    post_copy(to, (const void *)from, size);
    return size;
}

size_t safe_read_through_kernel(void *to, uint64_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    long tid = this_thread.tid ?: process.pid;
    long got = SYSTEM_CALL(process_vm_readv, tid, &local, 1L, &remote, 1L, 0L);
    return got >= 0 ? (size_t)got : errno == EFAULT ? 0 : safe_read_after_probing(to, from, size);
}

size_t safe_read_pieces(void *to, const struct iovec *pieces, size_t count)
{
    struct iovec local = {to};
    for (size_t i = 0; i < count; i++)
        local.iov_len += pieces[i].iov_len;
    long tid = this_thread.tid ?: process.pid;
    long got = SYSTEM_CALL(process_vm_readv, tid, &local, 1L, pieces, count, 0L);
    return MAX(got, 0);
}
