#include "view/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/output.h"

/* A recorder starts a new profile long before this, unless an agent's counters hold on to the old
 * one's stacks. */
enum { MOST_MILLIONS_OF_NODES = 16 };

struct message {
    uint64_t size;
    struct iovec body;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
};

static void message_init(struct message *message)
{
    *message = (struct message){.body = {&message->size, sizeof message->size},
                                .header = {.msg_iov = &message->body,
                                           .msg_iovlen = 1,
                                           .msg_control = message->control,
                                           .msg_controllen = sizeof message->control}};
}

uint64_t feed_send(int socket, const char *profile_path)
{
    AUTO_CLOSE int fd = open(profile_path, O_RDWR | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return 0;
    struct message message;
    message_init(&message);
    message.size = status.st_size;
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message.header);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message.header, MSG_NOSIGNAL)) > 0 ? message.size
                                                                                  : 0;
}

static struct error *read_part(struct feed *feed, struct recent *recent, int fd, uint64_t size)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_from_errno("cannot take the recording");
    bool is_first = status.st_ino != feed->file;
    feed->file = status.st_ino;
    if (is_first) {
        profile_stream_deinit(&feed->stream);
        TRY(profile_stream_open(&feed->stream, output_descriptor_path(fd).text));
    }
    TRY(profile_stream_read(&feed->stream, size));
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)size);
    recent_add(recent, &feed->stream, is_first);
    if (feed->stream.lasting_nodes > MOST_MILLIONS_OF_NODES * UINT64_C(1000000))
        return error_new("its stacks have reached the limit of %d million frames",
                         MOST_MILLIONS_OF_NODES);
    return NULL;
}

struct error *feed_read(struct feed *feed, struct recent *recent)
{
    while (feed->socket >= 0) {
        struct message message;
        message_init(&message);
        ssize_t got = recvmsg(feed->socket, &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got < 0 && errno == EAGAIN)
            break;
        AUTO_CLOSE int fd = -1;
        if (got > 0 && CMSG_FIRSTHDR(&message.header))
            memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message.header)), sizeof fd);
        struct error *error = got > 0 ? read_part(feed, recent, fd, message.size) : NULL;
        if (error || got <= 0)
            feed_close(feed);
        TRY(error);
    }
    return NULL;
}

void feed_close(struct feed *feed)
{
    close_indirect(&feed->socket);
    feed->socket = -1;
    profile_stream_deinit(&feed->stream);
}
