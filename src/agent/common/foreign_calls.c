#include "agent/common/foreign_calls.h"

#include "agent/common/loaded_file.h"
#include "agent/common/real.h"

/* Only the very function that the wrapper calls is replaced. Another library that interposes on it
 * may look for the next one at any time, and must not be led back to the agent. */
static void redirect(const struct loaded_file *loaded, const char *name, uintptr_t wrapped,
                     uintptr_t wrapper)
{
    uint64_t bias = loaded->object->dlpi_addr, page_size = getpagesize();
    struct export_entry found;
    if (!exports_find_entry(&loaded->exports, &loaded->file, name, &found) ||
        bias + found.symbol.link_address != wrapped)
        return;
    uint32_t flags = loaded_file_segment(loaded, found.entry_address)->p_flags;
    long protection = PROT_READ | (flags & PF_X ? PROT_EXEC : 0);
    ElfW(Addr) *value = &((ElfW(Sym) *)(bias + found.entry_address))->st_value;
    uint64_t page = (uintptr_t)value & -page_size;
    if (flags & PF_W || SYSTEM_CALL(mprotect, page, page_size, protection | PROT_WRITE) != 0)
        return;
    __atomic_store_n(value, wrapper - bias, __ATOMIC_RELAXED);
    SYSTEM_CALL(mprotect, page, page_size, protection);
}

/* The agent is linked so that these names mean its own functions. */
static int redirect_in(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct loaded_file loaded;
    loaded_file_init(&loaded, object);
    redirect(&loaded, "prctl", (uintptr_t)REAL(prctl), (uintptr_t)prctl);
    redirect(&loaded, "syscall", (uintptr_t)REAL(syscall), (uintptr_t)syscall);
    return 0;
}

void foreign_calls_intercept(void)
{
    dl_iterate_phdr(redirect_in, NULL);
}
