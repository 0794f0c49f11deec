#include "arch/capstone.h"

#include <pthread.h>
#include <string.h>

#include "base/build_options.h"
#include "base/memory.h"
#include "base/optional.h"

#if HAS_CAPSTONE

#include <capstone/capstone.h>

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#define CS_ARCH_SYSTEMZ CS_ARCH_SYSZ
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* handles share state */
static void *library;
static csh handles[CAPSTONE_MACHINES];

static csh handle_for(enum capstone_machine machine)
{
    static const struct {
        cs_arch arch;
        cs_mode mode;
    } machines[] = {
        [CAPSTONE_AARCH64] = {CS_ARCH_AARCH64, CS_MODE_LITTLE_ENDIAN},
        [CAPSTONE_S390X] = {CS_ARCH_SYSTEMZ, CS_MODE_BIG_ENDIAN},
    };
    error_free(optional_load(OPTIONAL_CAPSTONE, &library));
    if (library && !handles[machine])
        FROM_LIBRARY(cs_open)(machines[machine].arch, machines[machine].mode, &handles[machine]);
    return handles[machine];
}

char *capstone_text(enum capstone_machine machine, const uint8_t *bytes, size_t size,
                    uint64_t address)
{
    cs_insn instruction = {0};
    pthread_mutex_lock(&lock);
    csh handle = handle_for(machine);
    bool is_known =
        handle && FROM_LIBRARY(cs_disasm_iter)(handle, &bytes, &size, &address, &instruction);
    pthread_mutex_unlock(&lock);
    if (!is_known)
        return NULL;
    return xformat("%s%s%s", instruction.mnemonic, *instruction.op_str ? " " : "",
                   instruction.op_str);
}

#else

char *capstone_text(enum capstone_machine machine, const uint8_t *bytes, size_t size,
                    uint64_t address)
{
    (void)machine, (void)bytes, (void)size, (void)address;
    return NULL;
}

#endif

char *capstone_name_last_operand(char *text, char *name)
{
    AUTO_FREE char *old = text, *operand = name;
    const char *space = strrchr(old, ' ');
    return space && operand ? xformat("%.*s %s", (int)(space - old), old, operand) : xstrdup(old);
}
