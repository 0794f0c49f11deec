/* Two threads that run the same code, and never wait for each other. */
#include <pthread.h>
#include <stdlib.h>

enum { NUMBERS = 1000, ROUNDS = 4000 };

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void *sort_often(void *unused)
{
    int numbers[NUMBERS];
    unsigned seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < NUMBERS; i++)
            numbers[i] = rand_r(&seed) % NUMBERS;
        qsort(numbers, NUMBERS, sizeof *numbers, compare);
    }
    return unused;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, sort_often, NULL);
    sort_often(NULL);
    return pthread_join(other, NULL);
}
