#include "count/engine/loader.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include "count/engine/exe_link.h"
#include "count/engine/executable.h"
#include "count/engine/memory.h"
#include "count/engine/random.h"
#include "count/engine/regions.h"

enum { FIRST_STACK_SIZE = 128 << 10, RANDOM_SIZE = 16, MOST_AUXILIARY_WORDS = 128 };
enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, LARGEST_ALIGNMENT = 1 << 30 };

struct loaded {
    uint64_t bias, start, end;
    uint64_t headers; /* the address of its program headers */
    bool has_executable_stack;
};

/* Where things are on the new stack. */
struct new_stack {
    char *arguments, *environment, *path;
    char *platform, *random;
    uint64_t *words, *auxiliary, *end;
};

static uint64_t must_map(uint64_t address, uint64_t size, int protection, int flags, int fd,
                         uint64_t offset)
{
    long result = memory_map(address, size, protection, flags, fd, offset);
    if (own_is_error(result))
        connection_refuse(OBSTACLE_FAILURE, "the program cannot be mapped into memory");
    return result;
}

static void map_segment(const Elf64_Phdr *segment, uint64_t bias, int fd)
{
    int protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                     (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                     (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uint64_t address = bias + segment->p_vaddr, start = page_floor(address);
    uint64_t file_end = address + segment->p_filesz, end = page_ceiling(address + segment->p_memsz);
    if (segment->p_filesz) {
        must_map(start, file_end - start, protection, MAP_PRIVATE | MAP_FIXED, fd,
                 segment->p_offset - (address - start));
        start = page_ceiling(file_end);
        if (segment->p_memsz > segment->p_filesz && protection & PROT_WRITE)
            memset((void *)file_end, 0, start - file_end);
    }
    if (start < end)
        must_map(start, end - start, protection, ANONYMOUS | MAP_FIXED, -1, 0);
}

/* One that may lie anywhere goes to the address, as its segments align it, unless that is 0. */
static struct loaded map_image(const struct elf_image *image, uint64_t address)
{
    struct loaded loaded = {.start = UINT64_MAX};
    const Elf64_Phdr *end = image->segments + image->header.e_phnum;
    for (const Elf64_Phdr *segment = image->segments; segment < end; segment++) {
        if (segment->p_type == PT_GNU_STACK)
            loaded.has_executable_stack = segment->p_flags & PF_X;
        if (segment->p_type != PT_LOAD)
            continue;
        if (address && segment->p_align <= LARGEST_ALIGNMENT)
            address = roundup(address, MAX(segment->p_align, 1));
        loaded.start = MIN(loaded.start, page_floor(segment->p_vaddr));
        loaded.end = MAX(loaded.end, page_ceiling(segment->p_vaddr + segment->p_memsz));
        if (image->header.e_phoff - segment->p_offset < segment->p_filesz)
            loaded.headers = segment->p_vaddr + image->header.e_phoff - segment->p_offset;
    }
    uint64_t size = loaded.end - loaded.start;
    if (image->header.e_type == ET_DYN) {
        address = must_map(address, size, PROT_NONE, ANONYMOUS, -1, 0);
        memory_call(NULL, SYS_munmap, OWN_SIX(address, size, 0, 0, 0, 0));
        loaded.bias = address - loaded.start;
    }
    for (const Elf64_Phdr *segment = image->segments; segment < end; segment++)
        if (segment->p_type == PT_LOAD)
            map_segment(segment, loaded.bias, image->fd);
    OWN_CALL(close, image->fd);
    return (struct loaded){loaded.bias, loaded.start + loaded.bias, loaded.end + loaded.bias,
                           loaded.headers + loaded.bias, loaded.has_executable_stack};
}

static size_t size_of(const char *text)
{
    return strnlen(text, SIZE_MAX / 2) + 1;
}

/* Returns how many there are, and adds the size of their texts. */
static size_t measure(char *const *list, size_t hidden, size_t *size)
{
    size_t count = 0;
    for (; list[count]; count++)
        *size += size_of(list[count] + hidden);
    return count;
}

static char *put_text(char **at, const char *text)
{
    char *start = memcpy(*at, text, size_of(text));
    *at += size_of(text);
    return start;
}

/* Leaves room for the auxiliary vector. */
static struct new_stack make_stack(const struct invocation *invocation, bool is_executable)
{
    size_t size = size_of(invocation->path) + sizeof(uint64_t);
    size_t argc = measure(invocation->argv, 0, &size);
    size_t variables = measure(invocation->environment, 1, &size);
    uint64_t top = memory_layout.stack_top, texts = top - size;
    uint64_t random = (texts & -16) - sizeof MACHINE_PLATFORM - RANDOM_SIZE;
    uint64_t sp = (random - (argc + variables + 3 + MOST_AUXILIARY_WORDS) * sizeof(uint64_t)) & -16;
    uint64_t floor = page_floor(sp) - FIRST_STACK_SIZE;
    int protection = PROT_READ | PROT_WRITE | (is_executable ? PROT_EXEC : 0);
    must_map(floor, top - floor, protection, ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_GROWSDOWN, -1,
             0);
    regions_add((struct region){memory_layout.stack_floor, top, protection});

    struct new_stack stack = {(char *)texts, .random = (char *)random, .words = (uint64_t *)sp};
    char *at = stack.random + RANDOM_SIZE;
    stack.platform = put_text(&at, MACHINE_PLATFORM);
    uint64_t *word = stack.words;
    at = stack.arguments;
    *word++ = argc;
    for (size_t i = 0; i < argc; i++)
        *word++ = (uintptr_t)put_text(&at, invocation->argv[i]);
    word++;
    stack.environment = at;
    for (size_t i = 0; i < variables; i++)
        *word++ = (uintptr_t)put_text(&at, invocation->environment[i] + 1);
    stack.path = put_text(&at, invocation->path);
    stack.auxiliary = stack.end = word + 1;
    return stack;
}

/* The vDSO is left out: its retries depend on timing. */
static void put_auxiliary(struct new_stack *stack, char **environment,
                          const struct elf_image *program, struct loaded loaded,
                          uint64_t loader_bias)
{
    while (*environment)
        environment++;
    const uint64_t replaced[][2] = {
        {AT_PHDR, loaded.headers},
        {AT_PHNUM, program->header.e_phnum},
        {AT_BASE, loader_bias},
        {AT_ENTRY, loaded.bias + program->header.e_entry},
        {AT_RANDOM, (uintptr_t)stack->random},
        {AT_EXECFN, (uintptr_t)stack->path},
        {AT_PLATFORM, (uintptr_t)stack->platform},
    };
    for (const uint64_t *pair = (uint64_t *)environment + 1;
         pair[0] != AT_NULL && stack->end < stack->auxiliary + MOST_AUXILIARY_WORDS - 2;
         pair += 2) {
        if (pair[0] == AT_SYSINFO_EHDR)
            continue;
        if (pair[0] == AT_RANDOM)
            memcpy(stack->random, (const void *)pair[1], RANDOM_SIZE);
        stack->end[0] = pair[0];
        stack->end[1] = pair[1];
        for (size_t i = 0; i < COUNT_OF(replaced); i++)
            if (replaced[i][0] == pair[0])
                stack->end[1] = replaced[i][1];
        stack->end += 2;
    }
    stack->end += 2;
}

static void overwrite(char *start, const char *end, const char *texts, const char *texts_end)
{
    memset(start, 0, end - start);
    memcpy(start, texts, MIN(texts_end - texts, end - start));
}

/* For ps and for /proc. A kernel that cannot be told gets the texts where it looks for them. */
static void tell_kernel(const struct invocation *invocation, const struct new_stack *stack,
                        struct loaded program)
{
    const char *name = invocation->path;
    for (const char *slash; (slash = strpbrk(name, "/"));)
        name = slash + 1;
    OWN_CALL(prctl, PR_SET_NAME, name);
    uint64_t heap = OWN_CALL(brk, 0);
    struct prctl_mm_map map = {program.start,
                               program.end,
                               program.end,
                               program.end,
                               heap,
                               heap,
                               (uintptr_t)stack->words,
                               (uintptr_t)stack->arguments,
                               (uintptr_t)stack->environment,
                               (uintptr_t)stack->environment,
                               (uintptr_t)stack->path,
                               (__u64 *)stack->auxiliary,
                               (stack->end - stack->auxiliary) * sizeof(uint64_t),
                               -1};
    if (OWN_CALL(prctl, PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map) == 0)
        return;
    char *middle = invocation->first_argument, *end;
    for (char **text = invocation->argv; *text; text++)
        middle = *text + size_of(*text);
    end = middle;
    for (char **text = invocation->environment; *text; text++)
        end = *text + size_of(*text);
    overwrite(invocation->first_argument, middle, stack->arguments, stack->environment);
    overwrite(middle, end, stack->environment, stack->path);
}

void loader_load(struct thread *thread, const struct invocation *invocation)
{
    struct elf_image program = {invocation->program_fd}, loader;
    if (executable_read_image(&program) || executable_open_loader(&program, &loader))
        connection_refuse(OBSTACLE_UNREADABLE, invocation->path);
    exe_link_set_program(program.fd);

    struct loaded loaded = map_image(&program, memory_layout.program);
    uint64_t loader_bias = loader.fd < 0 ? 0 : map_image(&loader, 0).bias;
    memory_start_heap(loaded.end);
    struct new_stack stack = make_stack(invocation, loaded.has_executable_stack);
    put_auxiliary(&stack, invocation->environment, &program, loaded, loader_bias);
    if (settings.fixes_random)
        random_fill(thread, stack.random, RANDOM_SIZE);
    tell_kernel(invocation, &stack, loaded);
    machine_start_program(&thread->machine,
                          loader.fd < 0 ? loaded.bias + program.header.e_entry
                                        : loader_bias + loader.header.e_entry,
                          (uintptr_t)stack.words);
}
