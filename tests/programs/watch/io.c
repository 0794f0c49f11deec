/* Moves known amounts through known files, and prints how long its one slow call took. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define STEP static __attribute__((noinline, noclone))

static char bytes[4096];

STEP void save(const char *name, int size)
{
    int fd = open(name, O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 10; i++)
        assert(write(fd, bytes, size) == size);
    close(fd);
}

STEP void load(void)
{
    int fd = open("first", O_RDWR), copy = open("copy", O_WRONLY | O_CREAT, 0600);
    assert(pread(fd, bytes, 30, 0) == 30);
    assert(readv(fd, (struct iovec[]){{bytes, 5}, {bytes, 6}}, 2) == 11);
    assert(sendfile(copy, fd, NULL, 50) == 50);
    assert(fdatasync(copy) == 0);
    dup2(copy, fd);
    assert(write(fd, bytes, 7) == 7);
}

STEP void through_stdio(void)
{
    FILE *stream = fopen("text", "w+");
    for (int i = 0; i < 10000; i++)
        fprintf(stream, "%9d\n", i);
    fclose(stream);
    stream = fopen("text", "r");
    while (getc(stream) != EOF)
        continue;
    fclose(stream);
}

STEP void converse(void)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    assert(send(ends[0], bytes, 40, 0) == 40);
    assert(recv(ends[1], bytes, 40, MSG_PEEK) == 40 && recv(ends[1], bytes, 99, 0) == 40);
    assert(recv(ends[1], bytes, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    assert(read(999, bytes, 1) == -1 && errno == EBADF);
    errno = EDOM;
    assert(write(ends[0], bytes, 1) == 1 && errno == EDOM);
}

STEP void time_out(void)
{
    int ends[2];
    struct timespec start, end;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 60000},
               sizeof(struct timeval));
    clock_gettime(CLOCK_MONOTONIC, &start);
    assert(read(ends[0], bytes, 1) == -1 && errno == EAGAIN);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
}

int main(void)
{
    save("first", 100);
    save("gone", 20);
    unlink("gone"); /* the next may get both its descriptor and its inode */
    save("odd;\nname", 3);
    load();
    through_stdio();
    converse();
    time_out();
}
