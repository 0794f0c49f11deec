/* Writes code at a fixed address, runs it, and writes other code there. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "modes.h"

#define CODE ((unsigned char *)0x10000000)

enum { SIZE = 4096, ALL = PROT_READ | PROT_WRITE | PROT_EXEC };

static int (*const volatile run)(void) = (int (*)(void))CODE;

/* Some NOPs, and a return of the number. */
static void write_code(unsigned char *code, int number)
{
    memset(code, 0x90, number % 5);
    code += number % 5;
    *code = 0xb8;
    memcpy(code + 1, &number, sizeof number);
    code[5] = 0xc3;
}

static void map(int protection, int flags, int fd)
{
    if (mmap(CODE, SIZE, protection, flags | MAP_FIXED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0) !=
        CODE)
        abort();
}

static void rewrite_through(unsigned char *view, int rounds)
{
    long sum = 0;
    for (int i = 0; i < rounds; i++) {
        write_code(view, i);
        sum += run() + run();
    }
    printf("%ld\n", sum);
}

WHOLE static void in_place(void)
{
    map(ALL, MAP_PRIVATE, -1);
    rewrite_through(CODE, 12);
}

WHOLE static void through_another_mapping(void)
{
    int fd = memfd_create("code", 0);
    sink = ftruncate(fd, SIZE);
    map(PROT_READ | PROT_EXEC, MAP_SHARED, fd);
    rewrite_through(mmap(NULL, SIZE, PROT_WRITE, MAP_SHARED, fd, 0), 12);
}

WHOLE static void protected(void)
{
    for (int i = 0; i < 12; i++) {
        if (i % 3)
            mprotect(CODE, SIZE, PROT_READ | PROT_WRITE);
        else
            map(PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
        write_code(CODE, i);
        mprotect(CODE, SIZE, PROT_EXEC);
        printf("%d\n", run() + run());
    }
}

/* incb 1(%rip), which is the operand of the next instruction: mov $0, %eax; ret */
WHOLE static void by_itself(void)
{
    static const unsigned char code[] = {0xfe, 0x05, 1, 0, 0, 0, 0xb8, 0, 0, 0, 0, 0xc3};
    map(ALL, MAP_PRIVATE, -1);
    memcpy(CODE, code, sizeof code);
    for (int i = 0; i < 5; i++)
        printf("%d\n", run());
}

/* Sets the flag that checks alignment, jumps to an odd address, and clears it:
 * pushf; btsl $18, (%rsp); popf; jmp 1f; 1: pushf; btrl $18, (%rsp); popf; ret */
WHOLE static void with_alignment_check(void)
{
    static const char code[] =
        "\x9c\x0f\xba\x2c\x24\x12\x9d\xeb\x00\x9c\x0f\xba\x34\x24\x12\x9d\xc3";
    map(ALL, MAP_PRIVATE, -1);
    memcpy(CODE, code, sizeof code);
    run();
    run();
    puts("done");
}

static _Atomic int is_done;

WHOLE static void *keep_busy(void *unused)
{
    for (; !is_done; usleep(1000))
        spin(100000);
    return unused;
}

/* More versions than the translator has room for, while another thread runs its translations. */
WHOLE static void endlessly(void)
{
    pthread_t thread;
    long sum = 0;
    map(ALL, MAP_PRIVATE, -1);
    pthread_create(&thread, NULL, keep_busy, NULL);
    for (size_t i = 0; i < 31; i++) /* movabs $0, %rcx */
        memcpy(CODE + 10 * i, "\x48\xb9", 2);
    for (int i = 0; i < 140000; i++) {
        write_code(CODE + 310, 5 * i);
        sum += run();
    }
    is_done = 1;
    pthread_join(thread, NULL);
    printf("%ld\n", sum);
}

__attribute__((target("avx512f"))) WHOLE static void wide_vectors(void)
{
    static const int numbers[16] __attribute__((aligned(64))) = {1, 2, 3, [15] = 16};
    static int sums[16];
    __asm__ volatile("vmovdqa32 %0, %%zmm20; mov $0x8003, %%eax; kmovw %%eax, %%k1"
                     :
                     : "m"(numbers)
                     : "rax");
    getppid();
    __asm__ volatile("vpaddd %1, %%zmm20, %%zmm21%{%%k1%}%{z%}; vmovdqu32 %%zmm21, %0"
                     : "=m"(sums)
                     : "m"(numbers));
    printf("%d %d %d\n", sums[1], sums[2], sums[15]);
}

MODES(MODE(in_place), MODE(through_another_mapping), MODE(protected), MODE(by_itself),
      MODE(with_alignment_check), MODE(endlessly), MODE(wide_vectors))
