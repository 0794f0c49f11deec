/* reused_code [junk]: puts functions at one address by turns, and logs that in a jitdump, which it
 * writes out only at its end. `made_X` calls only `work_X`. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../burn.h"

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char bytes[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
static FILE *dump;

static NOINLINE void work_a(void)
{
    burn(20);
}

static NOINLINE void work_b(void)
{
    burn(30);
}

static void put_record(uint32_t type, const uint64_t *fields, size_t size, const char *name)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    size_t name_size = *name ? strlen(name) + 1 : 0, code_size = *name ? sizeof bytes : 0;
    fwrite((uint32_t[]){type, 24 + size + name_size + code_size}, 4, 2, dump);
    fwrite((uint64_t[]){now.tv_sec * 1000000000 + now.tv_nsec, 0}, 8, 2, dump);
    fwrite(fields, 1, size, dump);
    fwrite(name, 1, name_size, dump);
    fwrite(bytes, 1, code_size, dump);
}

static void load(uint64_t at, uint64_t index, const char *name)
{
    put_record(0, (uint64_t[]){at, at, sizeof bytes, index}, 32, name);
}

int main(int argc, char **argv)
{
    (void)argv;
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    dump = fopen(path, "w+e");
    if (!dump || mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        return 1;
    fwrite((uint32_t[10]){argc > 1 ? 0 : 0x4a695444, 1, 40, 62, 0, getpid()}, 4, 10, dump);
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*made)(void (*)(void)) = memcpy(code, bytes, sizeof bytes);
    uint64_t at = (uintptr_t)code, aside = at + 64;
    for (uint64_t index = 0; index < 8; index += 2) {
        load(aside, index, "made_b");
        load(at, index + 1, "made_a");
        made(work_a);
        put_record(1, (uint64_t[]){at, aside, at, sizeof bytes, index}, 40, "");
        made(work_b);
    }
    return 0;
}
