/* Has the symbols by which a V8 is known, with a version that does not exist. */
#include <time.h>

int v8dbg_SmiTag;
int major_version __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor_version __asm__("_ZN2v88internal7Version6minor_E") = 1;

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 10)
        for (volatile int i = 0; i < 100000; i++) {
        }
    return 0;
}
