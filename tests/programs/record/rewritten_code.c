/* rewritten_code SMALL LARGE CALLS: runs two generated leaves at one address in turns, each for so
 * many milliseconds. The second one's frame ends where its caller's would under the first. CALLS is
 * how main gets to their callers: direct, indirect, or stale, which is indirect and leaves an old
 * return address in the second one's frame; or hooked, for which a patch redirects a function to
 * the leaf. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

/* sub $size,%rsp; mov $0x10000,%ecx; 1: dec %ecx; jnz 1b; add $size,%rsp; ret */
#define LEAF(size)                                                                                 \
    {                                                                                              \
        0x48, 0x83, 0xec, size, 0xb9, 0, 0, 1, 0, 0xff, 0xc9, 0x75, 0xfc, 0x48, 0x83, 0xc4, size,  \
            0xc3                                                                                   \
    }

static const unsigned char leaves[2][18] = {LEAF(0), LEAF(16)};

__attribute__((noipa)) static void run_small(void (*leaf)(void))
{
    leaf();
}

/* The slots that the leaf leaves alone hold no return address from earlier calls. */
__attribute__((noipa)) static void run_large(void (*leaf)(void))
{
    __asm__ volatile("movq $0, -16(%%rsp); movq $0, -24(%%rsp)" ::: "memory");
    leaf();
}

__attribute__((noipa)) static void inner(void)
{
}

__attribute__((noipa)) static void outer(void)
{
    inner();
}

__attribute__((noipa)) static void run_stale(void (*leaf)(void))
{
    outer();
    leaf();
}

__attribute__((noipa, aligned(4096), patchable_function_entry(16))) static void hooked(void)
{
}

/* movabs $leaf,%rax; jmp *%rax */
static void hook(void *leaf)
{
    mprotect((void *)hooked, 1, PROT_READ | PROT_WRITE | PROT_EXEC);
    unsigned char jump[] = {0x48, 0xb8, [10] = 0xff, 0xe0};
    memcpy(jump + 2, &leaf, sizeof leaf);
    memcpy((void *)hooked, jump, sizeof jump);
}

int main(int argc, char **argv)
{
    clock_t small = atoi(argv[1]) * CLOCKS_PER_SEC / 1000;
    clock_t large = atoi(argv[2]) * CLOCKS_PER_SEC / 1000;
    int is_direct = strcmp(argv[argc - 1], "direct") == 0;
    void (*volatile callers[])(void (*)(void)) = {
        run_small, strcmp(argv[argc - 1], "stale") == 0 ? run_stale : run_large};
    void *code =
        mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void (*leaf)(void) = (void (*)(void))code;
    int is_hooked = strcmp(argv[argc - 1], "hooked") == 0;
    hook(code);
    for (clock_t now; (now = clock()) < CLOCKS_PER_SEC / 2;) {
        int which = now % (small + large) >= small;
        memcpy(code, leaves[which], sizeof *leaves);
        for (int i = 0; i < 8; i++) {
            if (is_hooked)
                hooked();
            else if (!is_direct)
                callers[which](leaf);
            else if (which)
                run_large(leaf);
            else
                run_small(leaf);
        }
    }
    return 0;
}
