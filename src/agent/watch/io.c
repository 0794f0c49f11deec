#include "agent/watch/io.h"

#include <link.h>
#include <stdio.h>
#include <sys/socket.h>

#include "agent/sampler/post.h"
#include "agent/watch/entries.h"
#include "agent/watch/files.h"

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

/* A call that is under way. */
struct transfer {
    struct ledger_entry *entry; /* NULL if it is not counted */
    uint64_t start_ns;
};

/* `call` is a constant, and `fd` is -1 for a call that takes none. This and the next keep errno. */
static struct transfer begin_transfer(const char *call, int fd)
{
    if (!watch_is_counting(LEDGER_IO))
        return (struct transfer){0};
    struct ledger_entry *entry =
        entries_find(&(struct watched_call){LEDGER_TRANSFER, call, .has_file = fd >= 0, .fd = fd});
    return (struct transfer){entry, clock_now_ns()};
}

static void end_transfer(const struct transfer *transfer, long bytes_or_failure)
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
        begin_transfer(call->name, call->fd_at == NONE ? -1 : (int)words[call->fd_at]);
    long result = next(words[0], words[1], words[2], words[3], words[4], words[5]);
    end_transfer(&transfer, bytes_moved(call, words, result));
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

/* stdio is watched where it reads and writes its buffers, so that getc and printf cost no more. It
 * calls no function that could be preloaded. But each kind of stream has a table of methods in the
 * C library's data, and the library exports the methods that reach the kernel. */
static ssize_t (*next_stream_read)(FILE *, void *, ssize_t);
static ssize_t (*next_stream_write)(FILE *, const void *, ssize_t);
static int (*next_stream_close)(FILE *);

static ssize_t read_stream(FILE *stream, void *bytes, ssize_t size)
{
    struct transfer transfer = begin_transfer("read", stream->_fileno);
    ssize_t result = next_stream_read(stream, bytes, size);
    end_transfer(&transfer, result);
    return result;
}

static ssize_t write_stream(FILE *stream, const void *bytes, ssize_t size)
{
    struct transfer transfer = begin_transfer("write", stream->_fileno);
    ssize_t result = next_stream_write(stream, bytes, size);
    end_transfer(&transfer, result);
    return result;
}

static int close_stream(FILE *stream)
{
    files_forget(stream->_fileno);
    return next_stream_close(stream);
}

/* Returns how many it replaced. */
static int replace_in(const struct dl_phdr_info *info, const ElfW(Phdr) * segment)
{
    void **words = (void **)roundup(info->dlpi_addr + segment->p_vaddr, sizeof *words);
    void **end = (void **)(info->dlpi_addr + segment->p_vaddr + segment->p_filesz);
    int count = 0;
    for (; words + 1 <= end; words++) {
        void *ours = *words == next_stream_read    ? (void *)read_stream
                     : *words == next_stream_write ? (void *)write_stream
                     : *words == next_stream_close ? (void *)close_stream
                                                   : NULL;
        if (ours)
            *words = ours;
        count += ours != NULL;
    }
    return count;
}

/* The pages that the loader has made read-only. */
static bool protect(const struct dl_phdr_info *info, int protection)
{
    uint64_t page_mask = -(uint64_t)getpagesize();
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at != info->dlpi_phdr + info->dlpi_phnum; at++) {
        uint64_t start = (info->dlpi_addr + at->p_vaddr) & page_mask;
        uint64_t end = (info->dlpi_addr + at->p_vaddr + at->p_memsz) & page_mask;
        if (at->p_type == PT_GNU_RELRO)
            return REAL(mprotect)((void *)start, end - start, protection) == 0;
    }
    return true;
}

/* Returns 1 on success and -1 on failure, both of which end the search. */
static int replace_methods(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!watch_is_same_object(info->dlpi_phdr, next_stream_read))
        return 0;
    if (!protect(info, PROT_READ | PROT_WRITE))
        return -1;
    int count = 0;
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at != info->dlpi_phdr + info->dlpi_phnum; at++)
        if (at->p_type == PT_LOAD && at->p_flags & PF_W)
            count += replace_in(info, at);
    protect(info, PROT_READ);
    return count ? 1 : -1;
}

/* Returns false if that cannot be done. */
static bool watch_streams(void)
{
    next_stream_read = dlsym(RTLD_NEXT, "_IO_file_read");
    next_stream_write = dlsym(RTLD_NEXT, "_IO_file_write");
    next_stream_close = dlsym(RTLD_NEXT, "_IO_file_close");
    return next_stream_read && next_stream_write && next_stream_close &&
           dl_iterate_phdr(replace_methods, NULL) > 0;
}

void io_start(bool is_wanted)
{
    WRAPPED(FIND)
    files_start();
    if (is_wanted && !watch_streams())
        post_note("the reads and writes of stdio are not seen with this C library");
}
