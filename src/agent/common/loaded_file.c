#include "agent/common/loaded_file.h"

#include "agent/common/real.h"
#include "arch/host.h"
#include "lib/loaded_object.h"

/* The readable segment that has this byte of the file, or NULL. */
static const Elf64_Phdr *segment_of(const struct dl_phdr_info *info, uint64_t link_address)
{
    struct loaded_object object = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    const Elf64_Phdr *segment = loaded_object_segment(&object, link_address, PF_R);
    return segment && link_address - segment->p_vaddr < segment->p_filesz ? segment : NULL;
}

static size_t read_loaded(const struct runtime_file *file, uint64_t link_address, void *out,
                          size_t size)
{
    const struct loaded_file *loaded = file->context;
    const Elf64_Phdr *segment = segment_of(loaded->object, link_address);
    if (!segment)
        return 0;
    size = MIN(size, segment->p_vaddr + segment->p_filesz - link_address);
    const volatile char *bytes = (const char *)(loaded->object->dlpi_addr + link_address);
    for (size_t i = 0; i < size; i++) /* a sanitizer may interpose on memcpy */
        ((char *)out)[i] = bytes[i];
    return size;
}

static bool find_exported(const struct runtime_file *file, const char *name,
                          struct runtime_symbol *symbol)
{
    return exports_find(&((const struct loaded_file *)file->context)->exports, file, name, symbol);
}

/* The loader adds the bias to the entries where it can write to them. */
static uint64_t dynamic_address(const struct dl_phdr_info *object, int64_t tag)
{
    uint64_t bias = object->dlpi_addr;
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at != object->dlpi_phdr + object->dlpi_phnum;
         at++)
        for (const ElfW(Dyn) *entry = (const void *)(bias + at->p_vaddr);
             at->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_ptr - (entry->d_un.d_ptr >= bias ? bias : 0);
    return 0;
}

static uint64_t dynamic_value(const struct runtime_file *file, int64_t tag)
{
    return dynamic_address(((const struct loaded_file *)file->context)->object, tag);
}

void loaded_file_init(struct loaded_file *loaded, const struct dl_phdr_info *object)
{
    *loaded = (struct loaded_file){
        {host_arch, object->dlpi_name, find_exported, read_loaded, loaded, dynamic_value},
        object,
        {dynamic_address(object, DT_GNU_HASH), dynamic_address(object, DT_HASH),
         dynamic_address(object, DT_SYMTAB), dynamic_address(object, DT_STRTAB)}};
}

struct redirection {
    const char *name;
    uintptr_t from, to;
};

static int redirect_in(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    const struct redirection *wish = context;
    uint64_t bias = object->dlpi_addr, page_size = getpagesize();
    struct loaded_file loaded;
    loaded_file_init(&loaded, object);
    struct export_entry found;
    if (!exports_find_entry(&loaded.exports, &loaded.file, wish->name, &found) ||
        bias + found.symbol.link_address != wish->from)
        return 0;
    uint32_t flags = segment_of(object, found.entry_address)->p_flags;
    long protection = PROT_READ | (flags & PF_X ? PROT_EXEC : 0);
    ElfW(Addr) *value = &((ElfW(Sym) *)(bias + found.entry_address))->st_value;
    uint64_t page = (uintptr_t)value & -page_size;
    if (flags & PF_W || SYSTEM_CALL(mprotect, page, page_size, protection | PROT_WRITE) != 0)
        return 1;
    __atomic_store_n(value, wish->to ? wish->to - bias : 0, __ATOMIC_RELAXED);
    SYSTEM_CALL(mprotect, page, page_size, protection);
    return 1;
}

void loaded_file_redirect(const char *name, const void *from, const void *to)
{
    dl_iterate_phdr(redirect_in, &(struct redirection){name, (uintptr_t)from, (uintptr_t)to});
}
