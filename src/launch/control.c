#include "launch/control.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

enum { ANSWER_DONE = 'y', ANSWER_REFUSED = 'n', LONGEST_WAIT_MS = 30000 };

/* A script may ask right after it has put the recorder in the background. */
static const uint64_t longest_start_ns = 2 * SECOND, retry_ns = 10 * MILLISECOND;

/* An abstract address. It goes by the folder, since the file is not in place before the program
 * runs. */
static struct sockaddr_un address_of(const char *profile_path)
{
    AUTO_FREE char *copy = xstrdup(profile_path);
    struct stat folder = {0};
    stat(dirname(copy), &folder);
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "backstay-%jx-%jx-%" PRIx64,
             (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino,
             hash_text(text_base_name(profile_path)));
    return address;
}

/* Passing credentials also gives a socket an address of its own, for the answer. */
static int open_socket(void)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){true}, sizeof(int));
    return fd;
}

int control_listen(const char *profile_path)
{
    struct sockaddr_un address = address_of(profile_path);
    int fd = open_socket();
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

static bool is_from_our_user(struct msghdr *message)
{
    const struct cmsghdr *part = CMSG_FIRSTHDR(message);
    struct ucred sender;
    if (!part || part->cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&sender, CMSG_DATA(part), sizeof sender);
    return sender.uid == getuid() || sender.uid == 0;
}

void control_serve(int fd, void (*carry_out)(void *context, enum control_request), void *context)
{
    char request;
    struct sockaddr_un sender;
    _Alignas(struct cmsghdr) char credentials[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr message = {
        .msg_name = &sender,
        .msg_namelen = sizeof sender,
        .msg_iov = &(struct iovec){&request, sizeof request},
        .msg_iovlen = 1,
        .msg_control = credentials,
        .msg_controllen = sizeof credentials,
    };
    if (recvmsg(fd, &message, 0) != sizeof request)
        return;
    bool is_heard =
        is_from_our_user(&message) && (request == CONTROL_PAUSE || request == CONTROL_RESUME);
    if (is_heard)
        carry_out(context, request);
    sendto(fd, &(char){is_heard ? ANSWER_DONE : ANSWER_REFUSED}, 1, MSG_NOSIGNAL,
           (struct sockaddr *)&sender, message.msg_namelen);
}

static bool reach_recorder(int fd, const char *profile_path)
{
    struct sockaddr_un address = address_of(profile_path);
    for (uint64_t until_ns = clock_now_ns() + longest_start_ns; clock_now_ns() < until_ns;) {
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return true;
        nanosleep(&(struct timespec){.tv_nsec = retry_ns}, NULL);
    }
    return false;
}

struct error *control_ask(const char *profile_path, enum control_request request)
{
    AUTO_CLOSE int fd = open_socket();
    char answer;
    if (fd < 0)
        return error_from_errno("cannot make a socket");
    if (!reach_recorder(fd, profile_path))
        return error_advise(error_new("nothing is recording to %s", profile_path),
                            "give the file of 'backstay record -o'");
    if (send(fd, &(char){request}, 1, MSG_NOSIGNAL) != 1 ||
        poll(&(struct pollfd){fd, POLLIN}, 1, LONGEST_WAIT_MS) != 1 || recv(fd, &answer, 1, 0) != 1)
        return error_new("the recorder of %s does not answer; it has ended or is suspended",
                         profile_path);
    return answer == ANSWER_DONE
               ? NULL
               : error_advise(error_new("the recorder of %s is another user's", profile_path),
                              "ask as that user");
}
