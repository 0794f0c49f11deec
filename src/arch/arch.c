#include "arch/arch.h"

#include "arch/aarch64/aarch64.h"
#include "arch/s390x/s390x.h"
#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

static const struct arch *const architectures[] = {&arch_x86_64, &arch_aarch64, &arch_s390x};

const struct arch *arch_for_machine(uint16_t elf_machine)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i]->elf_machine == elf_machine)
            return architectures[i];
    return NULL;
}

const char *arch_register_name(const struct arch *arch, unsigned number)
{
    return number < arch->register_name_count ? arch->register_names[number] : NULL;
}
