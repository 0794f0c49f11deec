#include "agent/sampler/code.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "agent/sampler/interpreters.h"
#include "agent/sampler/own_stack.h"
#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "base/hash.h"
#include "lib/own_memory.h"

enum { MOST_OBJECTS = 1 << 14, RECENT_RANGES = 256 };

struct object {
    uint64_t identity;
    uint64_t start, end; /* around its code */
};

/* As the loader lists them, and guarded by its lock. */
static struct {
    unsigned long long change_count;
    size_t count;
    struct object all[MOST_OBJECTS];
    char path[2 * PATH_MAX]; /* the calling thread's stack may be small */
} objects;

/* A JIT may make the same pages writable and executable by turns, thousands of times a second. */
static _Atomic uint64_t recent_ranges[RECENT_RANGES];

static uint64_t page_start(uint64_t address)
{
    return address & -(uint64_t)getpagesize();
}

static uint64_t page_end(uint64_t address)
{
    return page_start(address + getpagesize() - 1);
}

static void forget_recent_ranges(void)
{
    for (size_t i = 0; i < RECENT_RANGES; i++)
        atomic_store_explicit(&recent_ranges[i], 0, memory_order_relaxed);
}

static bool is_code(const ElfW(Phdr) * segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_memsz;
}

static struct object describe(const struct dl_phdr_info *info)
{
    struct object object = {hash_text(info->dlpi_name) ^ (uintptr_t)info->dlpi_phdr, UINT64_MAX};
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at != info->dlpi_phdr + info->dlpi_phnum; at++) {
        if (!is_code(at))
            continue;
        object.start = MIN(object.start, page_start(info->dlpi_addr + at->p_vaddr));
        object.end = MAX(object.end, page_end(info->dlpi_addr + at->p_vaddr + at->p_memsz));
    }
    return object;
}

/* Makes the path of a file mean the same to the recorder, and returns its inode. */
static uint64_t locate(const char *name, char *path, size_t size)
{
    static const char own[] = "/proc/self/";
    ssize_t length = strncmp(name, own, strlen(own)) == 0 ? readlink(name, path, size - 1) : -1;
    if (length >= 0) {
        path[length] = '\0';
    } else {
        length = *name != '/' && getcwd(path, size / 2) ? (ssize_t)strlen(path) : 0;
        snprintf(path + length, size - length, "%s%s", length ? "/" : "", name);
    }
    /* The link comes second, since an emulator makes up only its text. */
    struct stat status;
    return stat(path, &status) == 0 || stat(name, &status) == 0 ? status.st_ino : UINT64_MAX;
}

static void tell_object(const struct dl_phdr_info *info)
{
    const char *name = info->dlpi_name;
    if (!*name) /* if the kernel started the loader itself, the link leads to that */
        name = getauxval(AT_BASE) ? "/proc/self/exe" : (const char *)getauxval(AT_EXECFN);
    bool is_vdso = page_start((uintptr_t)info->dlpi_phdr) == getauxval(AT_SYSINFO_EHDR);
    uint64_t inode = is_vdso ? 0 : locate(name, objects.path, sizeof objects.path);
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at != info->dlpi_phdr + info->dlpi_phnum; at++) {
        uint64_t start = info->dlpi_addr + at->p_vaddr;
        struct mail_mapping mapping = {page_start(start), page_end(start + at->p_memsz),
                                       page_start(at->p_offset), inode};
        if (is_code(at))
            post_notice(&(struct mail){MAIL_MAPPING, .mapping = mapping},
                        is_vdso ? "[vdso]" : objects.path);
    }
}

/* The loader adds objects at the end of its list, so one pass compares the old with the new. */
struct comparison {
    size_t passed, kept;
};

static void tell_gone_until(struct comparison *comparison, const struct object *object)
{
    while (comparison->passed < objects.count) {
        const struct object *old = &objects.all[comparison->passed];
        if (object && old->identity == object->identity)
            return;
        if (old->start < old->end)
            post_notice(&(struct mail){MAIL_UNMAPPING, .mapping = {old->start, old->end}}, NULL);
        interpreters_forget(old->start);
        comparison->passed++;
        process.unload_count++;
    }
}

static int compare_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct comparison *comparison = context;
    struct object object = describe(info);
    tell_gone_until(comparison, &object);
    if (comparison->passed < objects.count) {
        comparison->passed++;
    } else {
        tell_object(info);
        interpreters_meet(info, object.start);
    }
    if (comparison->kept < MOST_OBJECTS)
        objects.all[comparison->kept++] = object;
    return 0;
}

/* Runs as the visitor of the first object, so as to hold the loader's lock throughout. */
static int compare_all(struct dl_phdr_info *first, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (objects.change_count == first->dlpi_adds + first->dlpi_subs)
        return 1;
    objects.change_count = first->dlpi_adds + first->dlpi_subs;
    struct comparison comparison = {0};
    dl_iterate_phdr(compare_object, &comparison);
    tell_gone_until(&comparison, NULL);
    objects.count = comparison.kept;
    forget_recent_ranges();
    return 1;
}

void code_update(void)
{
    KEEP_ERRNO;
    GATE_PASS(is_open);
    if (is_open && process_is_recorded() && process.pid == getpid())
        dl_iterate_phdr(compare_all, NULL);
}

static int tell_if_started(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!*info->dlpi_name || info->dlpi_addr == _r_debug.r_ldbase)
        tell_object(info);
    return 0;
}

/* An emulator with no vDSO keeps it in a page of its own, beside the stub for older handlers. */
static void tell_return_stub(void)
{
    enum { BEFORE = 8, SIZE = BEFORE + ARCH_CODE_CONTEXT };
    const uint8_t *stub = process.return_stub;
    struct dl_find_object found;
    struct draft draft;
    if (!stub || _dl_find_object((void *)stub, &found) == 0 || !post_begin(&draft, MAIL_STUB))
        return;
    uint64_t start = (uintptr_t)stub - BEFORE;
    uint8_t *bytes = post_room(&draft, &(size_t){0});
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = own_memory_is_readable(start + i) ? *(const uint8_t *)(start + i) : 0;
    draft.mail->mapping = (struct mail_mapping){start, start + SIZE};
    post_advance(&draft, SIZE);
    post_send(&draft);
}

/* The recorder expects the program and its loader first, as the kernel maps them. */
void code_start(void)
{
    dl_iterate_phdr(tell_if_started, NULL);
    code_update();
    tell_return_stub();
}

static void tell_generated(void *address, size_t size)
{
    KEEP_ERRNO;
    process.has_own_code = true;
    struct mail_mapping mapping = {(uintptr_t)address, page_end((uintptr_t)address + size)};
    uint64_t hash = hash_number(hash_number(mapping.start) + mapping.end);
    if (size && process_is_recorded() &&
        atomic_exchange(&recent_ranges[(hash >> 32) % RECENT_RANGES], hash) != hash)
        post_notice(&(struct mail){MAIL_MAPPING, .mapping = mapping}, "//anon");
}

static __attribute__((noinline)) void tell_file(void *address, size_t size, int fd, off_t offset)
{
    KEEP_ERRNO;
    char link[sizeof "/proc/self/fd/2147483647"], path[PATH_MAX / 4];
    GATE_PASS(is_open);
    if (!is_open || !process_is_recorded())
        return;
    process.has_own_code = true;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    struct mail_mapping mapping = {(uintptr_t)address, page_end((uintptr_t)address + size), offset,
                                   locate(link, path, sizeof path)};
    post_notice(&(struct mail){MAIL_MAPPING, .mapping = mapping}, path);
    forget_recent_ranges();
}

static int after_protection(int result, void *address, size_t size)
{
    struct dl_find_object found;
    if (result == 0 && _dl_find_object(address, &found) != 0)
        tell_generated(address, size);
    return result;
}

EXPORTED int dlclose(void *handle)
{
    code_update(); /* the last chance, for one that has no start-up code */
    int result = REAL(dlclose)(handle);
    code_update();
    return result;
}

/* Belongs in the wrapper itself, whose caller it looks at. */
static ALWAYS_INLINE void *map(void *wish, size_t size, int protection, int flags, int fd,
                               off_t offset)
{
    if (!(protection & PROT_READ) && flags & MAP_FIXED)
        own_stack_notice_guard(wish, size);
    bool is_counted = extension_count_mapping && protection != PROT_NONE;
    if (!(protection & PROT_EXEC) && !is_counted)
        return REAL(mmap)(wish, size, protection, flags, fd, offset);
    void *address = REAL(mmap)(wish, size, protection, flags, fd, offset);
    if (address == MAP_FAILED)
        return address;
    if (protection & PROT_EXEC && flags & MAP_ANONYMOUS)
        tell_generated(address, size);
    else if (protection & PROT_EXEC)
        tell_file(address, size, fd, offset);
    if (is_counted)
        extension_count_mapping(__builtin_return_address(0), size, flags & MAP_ANONYMOUS ? -1 : fd);
    return address;
}

EXPORTED void *mmap(void *wish, size_t size, int protection, int flags, int fd, off_t offset)
{
    return map(wish, size, protection, flags, fd, offset);
}

EXPORTED __typeof__(mmap) wrap_mmap64 __asm__("mmap64");
void *wrap_mmap64(void *wish, size_t size, int protection, int flags, int fd, off_t offset)
{
    return map(wish, size, protection, flags, fd, offset);
}

EXPORTED int mprotect(void *address, size_t size, int protection)
{
    if (!(protection & PROT_READ))
        own_stack_notice_guard(address, size);
    if (!(protection & PROT_EXEC))
        return REAL(mprotect)(address, size, protection);
    return after_protection(REAL(mprotect)(address, size, protection), address, size);
}

EXPORTED int pkey_mprotect(void *address, size_t size, int protection, int key)
{
    own_stack_notice_guard(address, size);
    if (!(protection & PROT_EXEC))
        return REAL(pkey_mprotect)(address, size, protection, key);
    return after_protection(REAL(pkey_mprotect)(address, size, protection, key), address, size);
}
