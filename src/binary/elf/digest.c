#include "binary/elf/digest.h"

#include <libdeflate.h>

#include "base/clock.h"

static uint64_t extend(uint64_t digest, const void *bytes, size_t size)
{
    return ((digest >> 32) + size) << 32 | libdeflate_crc32(digest, bytes, size);
}

uint64_t digest_code(const struct elf_file *file)
{
    uint8_t block[64 * 1024];
    uint64_t digest = 0;
    uint64_t left = file->status.st_size; /* a hostile file's segments may all be the same bytes */
    VECTOR_EACH(segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        /* The file's header may be among the code, and says where the sections are. */
        uint64_t done = segment->p_offset ? 0 : file->header.e_ehsize;
        for (size_t size = 1; size && done < segment->p_filesz; done += size) {
            size = elf_file_peek(file, segment->p_vaddr + done, block, MIN(sizeof block, left));
            left -= size;
            digest = extend(digest, block, size);
        }
    }
    return digest;
}

uint64_t digest_source(const struct buffer *contents)
{
    uint64_t digest = extend(0, "", 1);
    for (size_t done = 0; done < contents->size;) {
        const uint8_t *start = contents->bytes + done;
        const uint8_t *end = memchr(start, '\r', contents->size - done);
        size_t size = end ? (size_t)(end - start) : contents->size - done;
        digest = extend(digest, start, size);
        done += size + 1;
    }
    return digest;
}

struct error *digest_read_source(const char *path, struct buffer *contents,
                                 uint64_t *modified_unix_ns)
{
    /* Merely opening a device or a pipe can block, or do something. */
    struct stat status;
    if (stat(path, &status) != 0)
        return error_from_errno("cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    if (status.st_size > DIGEST_MAX_SOURCE_MIB << 20)
        return error_new("%s is over the limit of %d MiB for a source file", path,
                         DIGEST_MAX_SOURCE_MIB);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    if (file)
        contents->size =
            fread(buffer_extend(contents, status.st_size + 1), 1, status.st_size, file);
    if (!file || ferror(file) || fstat(fileno(file), &status) != 0)
        return error_from_errno("cannot read %s", path);
    *modified_unix_ns = digest_modified_unix_ns(&status);
    return NULL;
}

uint64_t digest_modified_unix_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
}
