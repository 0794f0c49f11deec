/* rewritten_code MILLISECONDS: runs two generated leaves at one address, the first for so long.
 * The second one's frame ends where its caller's would under the first. With 0, runs only the
 * first. */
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

int main(int argc, char **argv)
{
    clock_t turn = argc > 1 ? atoi(argv[1]) * CLOCKS_PER_SEC / 1000 : 0;
    void *code =
        mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (clock_t now; (now = clock()) < CLOCKS_PER_SEC / 2;) {
        int which = turn && now >= turn;
        memcpy(code, leaves[which], sizeof *leaves);
        for (int i = 0; i < 8; i++)
            (which ? run_large : run_small)((void (*)(void))code);
    }
    return 0;
}
