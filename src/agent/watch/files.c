/* A name takes long to find, so its key is kept for as long as the descriptor leads to the same
 * inode. That holds however it is duplicated. But a new file may get the inode of a deleted one, so
 * closing is watched too. */
#include "agent/watch/files.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/hash.h"

enum { KNOWN_FILES = 1 << 14, KEYED_NAME_SIZE = 512 };

/* Without a lock: a reader that gets halves of two stores finds that they do not match. */
static struct known_file {
    _Atomic uint64_t key, key_and_identity;
} known_files[KNOWN_FILES];

static int (*next_close)(int), (*next_close_range)(unsigned, unsigned, int);
static void (*next_closefrom)(int);

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
    struct sockaddr_un local;
    char terminated[sizeof(struct sockaddr_un) + 1];
};

static char *put_number(char *text, unsigned number)
{
    char digits[sizeof "4294967295"] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return stpcpy(text, first);
}

static unsigned port_of(const union socket_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->four.sin_port
                                                   : address->six.sin6_port);
}

static char *put_internet_address(char *text, const union socket_address *address)
{
    bool is_four = address->any.sa_family == AF_INET;
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->any.sa_family,
              is_four ? (const void *)&address->four.sin_addr : &address->six.sin6_addr, host,
              sizeof host);
    text = stpcpy(stpcpy(stpcpy(text, is_four ? " " : " ["), host), is_four ? ":" : "]:");
    return put_number(text, port_of(address));
}

/* Each connection has a port of its own at the client, and the server's is nearly always lower. */
static size_t name_socket(int fd, char *name)
{
    union socket_address own = {.terminated = ""}, peer = {.terminated = ""};
    SYSTEM_CALL(getsockname, (long)fd, &own, &(socklen_t){sizeof own.local});
    SYSTEM_CALL(getpeername, (long)fd, &peer, &(socklen_t){sizeof peer.local});
    char *end = stpcpy(name, "socket");
    if (own.any.sa_family == AF_INET || own.any.sa_family == AF_INET6) {
        bool is_client = port_of(&peer) && port_of(&peer) < port_of(&own);
        end = put_internet_address(end, is_client ? &peer : &own);
    } else if (own.any.sa_family == AF_UNIX) {
        const char *path = *peer.local.sun_path ? peer.local.sun_path : own.local.sun_path;
        end = stpcpy(stpcpy(end, *path ? " " : ""), path);
    }
    return end - name;
}

static bool starts_with(const char *text, long size, const char *start)
{
    return size >= (long)strlen(start) && memcmp(text, start, strlen(start)) == 0;
}

static size_t find_name(int fd, char *name, size_t room)
{
    char link[sizeof "/proc/thread-self/fd/4294967295"];
    put_number(stpcpy(link, "/proc/thread-self/fd/"), fd);
    long size = SYSTEM_CALL(readlinkat, (long)AT_FDCWD, link, name, room);
    if (size <= 0)
        return stpcpy(name, "unknown file") - name;
    if (starts_with(name, size, "socket:"))
        return name_socket(fd, name);
    return starts_with(name, size, "pipe:") ? strlen("pipe") : (size_t)size;
}

size_t files_name(int fd, char name[LEDGER_FILE_SIZE])
{
    return find_name(fd, name, LEDGER_FILE_SIZE);
}

/* The stack may be small, so of a long name the inode stands for the end. */
static __attribute__((noinline)) uint64_t hash_name(int fd, uint64_t identity)
{
    char name[KEYED_NAME_SIZE + 1];
    size_t size = find_name(fd, name, KEYED_NAME_SIZE);
    name[size] = '\0';
    return (hash_text(name) ^ (size == KEYED_NAME_SIZE ? identity : 0)) | 1;
}

uint64_t files_key(int fd)
{
    KEEP_ERRNO;
    struct stat status = {0};
    SYSTEM_CALL(fstat, (long)fd, &status);
    uint64_t identity = hash_number(hash_number(hash_number(fd) ^ status.st_dev) ^ status.st_ino);
    struct known_file *known = &known_files[(unsigned)fd % KNOWN_FILES];
    uint64_t key = known->key;
    if (!key || known->key_and_identity != (key ^ identity)) {
        known->key = key = hash_name(fd, identity);
        known->key_and_identity = key ^ identity;
    }
    return key;
}

static void forget_range(unsigned first, unsigned last)
{
    for (size_t fd = first; watch.topics && fd <= last && fd - first < KNOWN_FILES; fd++)
        if (known_files[fd % KNOWN_FILES].key)
            known_files[fd % KNOWN_FILES].key = 0;
}

void files_forget(int fd)
{
    forget_range(fd, fd);
}

void files_start(void)
{
    WATCH_FIND(close);
    WATCH_FIND(close_range);
    WATCH_FIND(closefrom);
}

EXPORTED int close(int fd)
{
    files_forget(fd);
    return WATCH_NEXT(close)(fd);
}

EXPORTED int close_range(unsigned first, unsigned last, int flags)
{
    forget_range(first, last);
    return WATCH_NEXT(close_range)(first, last, flags);
}

EXPORTED void closefrom(int first)
{
    forget_range(MAX(first, 0), UINT32_MAX);
    WATCH_NEXT(closefrom)(first);
}
