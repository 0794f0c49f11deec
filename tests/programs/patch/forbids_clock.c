/* Usage: forbids_clock LIBRARY WAY. Has the processor's clock forbidden in a way that no preloaded
 * wrapper stands in, and then makes calls. With -DLIBRARY, it is that library. */
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

#ifdef LIBRARY

#ifdef BARE
#define ENTER enter_kernel
static KEPT long enter_kernel(long number, long a, long b)
{
    register long d __asm__("r10") = 0, e __asm__("r8") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(0), "r"(d), "r"(e)
                     : "rcx", "r11", "memory");
    return number;
}
#else
#define ENTER(...) syscall(__VA_ARGS__, 0, 0, 0)
#endif

long forbid(void)
{
    return ENTER(LIBRARY);
}

#else

static volatile int sink;

static KEPT void afterwards(void)
{
    sink++;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    void *library = dlopen(argv[1], RTLD_NOW | (strcmp(argv[2], "deep") ? 0 : RTLD_DEEPBIND));
    if (strcmp(argv[2], "handle") == 0
            ? ((typeof(prctl) *)dlsym(library, "prctl"))(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0)
            : ((long (*)(void))dlsym(library, "forbid"))())
        return 1;
    for (int i = 0; i < 100; i++)
        afterwards();
    syscall(SYS_exit, 0);
}

#endif
