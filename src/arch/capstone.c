#include "arch/capstone.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "base/memory.h"

/* The library has megabytes of tables to relocate, so it is loaded only when needed. */
#define FROM_LIBRARY(function) ((__typeof__(&(function)))dlsym(library, #function))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* handles share state */
static void *library;
static csh handles[CS_ARCH_MAX];

static csh handle_for(cs_arch arch, cs_mode mode)
{
    if (!library) {
        AUTO_FREE char *name = xformat("libcapstone.so.%d", CS_API_MAJOR);
        library = dlopen(name, RTLD_LAZY);
    }
    if (library && !handles[arch])
        FROM_LIBRARY(cs_open)(arch, mode, &handles[arch]);
    return handles[arch];
}

char *capstone_text(cs_arch arch, cs_mode mode, const uint8_t *bytes, size_t size, uint64_t address)
{
    cs_insn instruction = {0};
    pthread_mutex_lock(&lock);
    csh handle = handle_for(arch, mode);
    bool is_known =
        handle && FROM_LIBRARY(cs_disasm_iter)(handle, &bytes, &size, &address, &instruction);
    pthread_mutex_unlock(&lock);
    if (!is_known)
        return NULL;
    return xformat("%s%s%s", instruction.mnemonic, *instruction.op_str ? " " : "",
                   instruction.op_str);
}

char *capstone_name_last_operand(char *text, char *name)
{
    AUTO_FREE char *old = text, *operand = name;
    const char *space = strrchr(old, ' ');
    return space && operand ? xformat("%.*s %s", (int)(space - old), old, operand) : xstrdup(old);
}
