/* Does a fixed amount of work, in which two functions share a callee that has callees itself. */
#include <stdlib.h>

static int numbers[500];

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void sort(int count)
{
    for (int i = 0; i < count; i++)
        numbers[i] = i * 7919 % 1009;
    qsort(numbers, count, sizeof *numbers, compare);
}

static void sort_few(void)
{
    sort(50);
}

static void sort_many(void)
{
    sort(500);
}

int main(void)
{
    sort_few();
    sort_many();
    return 0;
}
