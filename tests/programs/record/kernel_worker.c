/* Has a worker thread of io_uring read random bytes. Exits with 77 if there is no io_uring. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void *map(int ring, off_t part)
{
    return mmap(NULL, sizeof(struct io_uring_sqe), PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
}

int main(void)
{
    static char buffer[1 << 22];
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
    if (ring < 0)
        return 77;
    char *queues = map(ring, IORING_OFF_SQ_RING);
    *(struct io_uring_sqe *)map(ring, IORING_OFF_SQES) =
        (struct io_uring_sqe){IORING_OP_READ, IOSQE_ASYNC, .fd = open("/dev/urandom", O_RDONLY),
                              .addr = (unsigned long)buffer, .len = sizeof buffer};
    while (clock() < CLOCKS_PER_SEC / 5) {
        ++*(_Atomic unsigned *)(queues + layout.sq_off.tail);
        syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
        ++*(_Atomic unsigned *)(queues + layout.cq_off.head);
    }
    return 0;
}
