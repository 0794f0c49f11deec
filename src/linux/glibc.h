/* The glibc that programs here run on. It need not be backstay's own: the archive brings one. */
#pragma once

#include "base/glibc_release.h"
#include "binary/elf/elf_file.h"

/* For an error that says why no agent can be loaded. */
#define GLIBC_AGENT_REMEDY "use 'backstay record' with the kernel's sampler, which needs no agent"

bool glibc_is_loader(const struct elf_file *file);

/* Of a loader of glibc's. 0 for those before 2.33, which do not tell. */
unsigned glibc_release_of(const struct elf_file *loader);

/* The loader that the program names, of any C library, or NULL. The caller closes it. */
struct elf_file *glibc_open_loader_of(const struct elf_file *program);

/* That of this system's programs, or NULL if it has no glibc. The caller closes it. */
struct elf_file *glibc_open_system_loader(void);

/* Fails if this system has a glibc that is too old for the agents. Its loader would refuse to start
 * any program that is to preload one. */
MUST_CHECK struct error *glibc_check_system(void);
