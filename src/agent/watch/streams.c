/* stdio calls no function that could be preloaded. But each kind of stream has a table of methods
 * in the C library's data, and the library exports the methods that reach the kernel. */
#include "agent/watch/streams.h"

#include <link.h>
#include <stdio.h>

#include "agent/watch/files.h"
#include "agent/watch/io.h"

static ssize_t (*next_read)(FILE *, void *, ssize_t);
static ssize_t (*next_write)(FILE *, const void *, ssize_t);
static int (*next_close)(FILE *);

static ssize_t read_stream(FILE *stream, void *bytes, ssize_t size)
{
    struct transfer transfer = io_begin("read", stream->_fileno);
    ssize_t result = next_read(stream, bytes, size);
    io_end(&transfer, result);
    return result;
}

static ssize_t write_stream(FILE *stream, const void *bytes, ssize_t size)
{
    struct transfer transfer = io_begin("write", stream->_fileno);
    ssize_t result = next_write(stream, bytes, size);
    io_end(&transfer, result);
    return result;
}

static int close_stream(FILE *stream)
{
    files_forget(stream->_fileno);
    return next_close(stream);
}

/* Returns how many it replaced. */
static int replace_in(const struct dl_phdr_info *info, const ElfW(Phdr) * segment)
{
    void **words = (void **)roundup(info->dlpi_addr + segment->p_vaddr, sizeof *words);
    void **end = (void **)(info->dlpi_addr + segment->p_vaddr + segment->p_filesz);
    int count = 0;
    for (; words + 1 <= end; words++) {
        void *ours = *words == next_read    ? (void *)read_stream
                     : *words == next_write ? (void *)write_stream
                     : *words == next_close ? (void *)close_stream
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
static int visit(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!watch_is_same_object(info->dlpi_phdr, next_read))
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

bool streams_start(void)
{
    next_read = dlsym(RTLD_NEXT, "_IO_file_read");
    next_write = dlsym(RTLD_NEXT, "_IO_file_write");
    next_close = dlsym(RTLD_NEXT, "_IO_file_close");
    return next_read && next_write && next_close && dl_iterate_phdr(visit, NULL) > 0;
}
