/* lives SCENE: threads and processes that come and go. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../burn.h"

static char *self;

static NOINLINE void *in_thread(void *milliseconds)
{
    pthread_setname_np(pthread_self(), "worker");
    burn((long)milliseconds);
    return NULL;
}

static NOINLINE void in_child(void)
{
    burn(8);
    _exit(0);
}

static NOINLINE void after_exec(void)
{
    burn(8);
}

static void *exec_self(void *scene)
{
    execl(self, self, scene, (char *)NULL);
    _exit(1);
}

static NOINLINE void come_and_go(void)
{
    for (int round = 0; round < 20; round++) {
        pthread_t thread;
        if (fork() == 0)
            in_child();
        if (fork() == 0)
            exec_self("exec");
        pthread_create(&thread, NULL, in_thread, (void *)8);
        pthread_join(thread, NULL);
        while (wait(NULL) > 0)
            continue;
    }
}

static void *briefly(void *nothing)
{
    for (long end = burn_clock_us() + 200; burn_clock_us() < end;)
        continue;
    return nothing;
}

static void steadily(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    for (int seconds = 1; access("enough", F_OK) != 0 && seconds < 600; seconds++)
        burn(100);
    puts("done");
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    pthread_t thread;
    self = argv[0];
    if (strcmp(scene, "mixed") == 0) {
        come_and_go();
    } else if (strcmp(scene, "exec") == 0) {
        after_exec();
    } else if (strcmp(scene, "orphans") == 0) {
        pthread_create(&thread, NULL, in_thread, (void *)300);
        pthread_exit(NULL);
    } else if (strcmp(scene, "thread-exec") == 0) {
        pthread_create(&thread, NULL, exec_self, "mixed");
        pause();
    } else if (strcmp(scene, "brief") == 0) {
        for (int i = 0; i < 1000; i++)
            if (pthread_create(&thread, NULL, briefly, NULL) == 0)
                pthread_join(thread, NULL);
    } else if (strcmp(scene, "steady") == 0) {
        steadily();
    } else {
        burn(300);
    }
    return 0;
}
