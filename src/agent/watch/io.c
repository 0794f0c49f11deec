#include "agent/watch/io.h"

#include <sys/socket.h>

enum { WORD_COUNT = 6, NONE = -1 };

enum result { GIVES_BYTES, GIVES_MESSAGES, GIVES_STATUS };

/* The symbol, the name to show, which argument is the descriptor, what the result is, and which
 * argument may hold MSG_PEEK. A copy counts for the file that it writes. */
#define WRAPPED(X)                                                                                 \
    X(read, read, 0, GIVES_BYTES, NONE)                                                            \
    X(__read_chk, read, 0, GIVES_BYTES, NONE)                                                      \
    X(readv, readv, 0, GIVES_BYTES, NONE)                                                          \
    X(pread, pread, 0, GIVES_BYTES, NONE)                                                          \
    X(pread64, pread, 0, GIVES_BYTES, NONE)                                                        \
    X(__pread_chk, pread, 0, GIVES_BYTES, NONE)                                                    \
    X(__pread64_chk, pread, 0, GIVES_BYTES, NONE)                                                  \
    X(preadv, preadv, 0, GIVES_BYTES, NONE)                                                        \
    X(preadv64, preadv, 0, GIVES_BYTES, NONE)                                                      \
    X(preadv2, preadv2, 0, GIVES_BYTES, NONE)                                                      \
    X(preadv64v2, preadv2, 0, GIVES_BYTES, NONE)                                                   \
    X(write, write, 0, GIVES_BYTES, NONE)                                                          \
    X(writev, writev, 0, GIVES_BYTES, NONE)                                                        \
    X(pwrite, pwrite, 0, GIVES_BYTES, NONE)                                                        \
    X(pwrite64, pwrite, 0, GIVES_BYTES, NONE)                                                      \
    X(pwritev, pwritev, 0, GIVES_BYTES, NONE)                                                      \
    X(pwritev64, pwritev, 0, GIVES_BYTES, NONE)                                                    \
    X(pwritev2, pwritev2, 0, GIVES_BYTES, NONE)                                                    \
    X(pwritev64v2, pwritev2, 0, GIVES_BYTES, NONE)                                                 \
    X(recv, recv, 0, GIVES_BYTES, 3)                                                               \
    X(__recv_chk, recv, 0, GIVES_BYTES, 4)                                                         \
    X(recvfrom, recvfrom, 0, GIVES_BYTES, 3)                                                       \
    X(__recvfrom_chk, recvfrom, 0, GIVES_BYTES, 4)                                                 \
    X(recvmsg, recvmsg, 0, GIVES_BYTES, 2)                                                         \
    X(recvmmsg, recvmmsg, 0, GIVES_MESSAGES, 3)                                                    \
    X(send, send, 0, GIVES_BYTES, NONE)                                                            \
    X(sendto, sendto, 0, GIVES_BYTES, NONE)                                                        \
    X(sendmsg, sendmsg, 0, GIVES_BYTES, NONE)                                                      \
    X(sendmmsg, sendmmsg, 0, GIVES_MESSAGES, NONE)                                                 \
    X(sendfile, sendfile, 0, GIVES_BYTES, NONE)                                                    \
    X(sendfile64, sendfile, 0, GIVES_BYTES, NONE)                                                  \
    X(splice, splice, 2, GIVES_BYTES, NONE)                                                        \
    X(copy_file_range, copy_file_range, 2, GIVES_BYTES, NONE)                                      \
    X(fsync, fsync, 0, GIVES_STATUS, NONE)                                                         \
    X(fdatasync, fdatasync, 0, GIVES_STATUS, NONE)                                                 \
    X(sync_file_range, sync_file_range, 0, GIVES_STATUS, NONE)                                     \
    X(syncfs, syncfs, 0, GIVES_STATUS, NONE)                                                       \
    X(sync, sync, NONE, GIVES_STATUS, NONE)                                                        \
    X(msync, msync, NONE, GIVES_STATUS, NONE)

typedef long operation(long, long, long, long, long, long);

struct call {
    const char *name;
    int fd_at;
    enum result result;
    int flags_at;
};

struct transfer io_begin(const char *call, int fd)
{
    if (!watch_is_counting(LEDGER_IO))
        return (struct transfer){0};
    struct ledger_entry *entry =
        entries_find(&(struct watched_call){LEDGER_IO, call, .has_file = fd >= 0, .fd = fd});
    return (struct transfer){entry, clock_now_ns()};
}

void io_end(const struct transfer *transfer, long bytes_or_failure)
{
    if (!transfer->entry)
        return;
    entries_add(&transfer->entry->wait_ns, clock_now_ns() - transfer->start_ns);
    entries_add(&transfer->entry->bytes, MAX(bytes_or_failure, 0));
    entries_add(&transfer->entry->count, 1);
}

static long bytes_moved(const struct call *call, const long *words, long result)
{
    if (call->result == GIVES_STATUS ||
        (call->flags_at != NONE && words[call->flags_at] & MSG_PEEK))
        return 0;
    if (call->result == GIVES_BYTES)
        return result;
    long bytes = 0;
    for (int i = 0; i < (int)result; i++)
        bytes += ((const struct mmsghdr *)words[1])[i].msg_len;
    return bytes;
}

static long watch_call(const struct call *call, operation *next, const long *words)
{
    struct transfer transfer =
        io_begin(call->name, call->fd_at == NONE ? -1 : (int)words[call->fd_at]);
    long result = next(words[0], words[1], words[2], words[3], words[4], words[5]);
    io_end(&transfer, bytes_moved(call, words, result));
    return result;
}

#define DEFINE(symbol, name, ...)                                                                  \
    static operation *next_##symbol;                                                               \
    EXPORTED operation wrap_##symbol __asm__(#symbol);                                             \
    long wrap_##symbol(long a, long b, long c, long d, long e, long f)                             \
    {                                                                                              \
        static const struct call call = {#name, __VA_ARGS__};                                      \
        return watch_has(LEDGER_IO)                                                                \
                   ? watch_call(&call, next_##symbol, (long[WORD_COUNT]){a, b, c, d, e, f})        \
                   : WATCH_NEXT(symbol)(a, b, c, d, e, f);                                         \
    }
#define FIND(symbol, ...) WATCH_FIND(symbol);

WRAPPED(DEFINE)

void io_start(void)
{
    WRAPPED(FIND)
}
