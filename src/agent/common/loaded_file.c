#include "agent/common/loaded_file.h"

#include "arch/host.h"

const ElfW(Phdr) * loaded_file_segment(const struct loaded_file *loaded, uint64_t link_address)
{
    const struct dl_phdr_info *object = loaded->object;
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at != object->dlpi_phdr + object->dlpi_phnum;
         at++)
        if (at->p_type == PT_LOAD && at->p_flags & PF_R &&
            link_address - at->p_vaddr < at->p_filesz)
            return at;
    return NULL;
}

static size_t read_loaded(const struct runtime_file *file, uint64_t link_address, void *out,
                          size_t size)
{
    const struct loaded_file *loaded = file->context;
    const ElfW(Phdr) *segment = loaded_file_segment(loaded, link_address);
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
