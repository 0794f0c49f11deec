#include "cli/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/pidfd.h"
#include "base/vector.h"

enum { PATIENCE_MS = 500 };

/* NULL if it is empty, too. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Gives NULL unless sudo has made another user root. */
static struct error *find_sudo_user(const struct passwd **user)
{
    const char *number = geteuid() == 0 ? variable("SUDO_UID") : NULL;
    *user = NULL;
    if (!number || strcmp(number, "0") == 0)
        return NULL;
    char *end;
    *user = getpwuid(strtoul(number, &end, 10));
    return *user && !*end ? NULL : error_new("SUDO_UID is %s, which is no known user's", number);
}

/* Only its owner can read a page. A file with a second name is not the one that we wrote. */
static struct error *hand_over(const char *path, const struct passwd *user)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) != 0)
        return error_from_errno("cannot give it to %s", user->pw_name);
    if (!S_ISREG(file.st_mode) || file.st_nlink != 1)
        return error_new("it has been replaced");
    if (file.st_uid != user->pw_uid && fchown(fd, user->pw_uid, user->pw_gid) != 0)
        return error_from_errno("cannot give it to %s", user->pw_name);
    return NULL;
}

/* With what sudo has taken from the environment, and a desktop's programs need. */
static bool become(const struct passwd *user)
{
    AUTO_FREE char *runtime = xformat("/run/user/%u", user->pw_uid);
    setenv("HOME", user->pw_dir, true);
    setenv("USER", user->pw_name, true);
    setenv("LOGNAME", user->pw_name, true);
    if (access(runtime, F_OK) == 0)
        setenv("XDG_RUNTIME_DIR", runtime, true);
    return initgroups(user->pw_name, user->pw_gid) == 0 && setgid(user->pw_gid) == 0 &&
           setuid(user->pw_uid) == 0;
}

/* A browser outlives us. It must not keep a pipeline waiting, nor get the terminal's signals. */
static void detach(void)
{
    setsid();
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The path stands for %s, or else comes last. Returns if there is no such program. */
static void execute(char *command, const char *path)
{
    bool names_page = strstr(command, "%s");
    AUTO_VECTOR(char *) words = {0};
    for (char *word; (word = strsep(&command, " \t"));) {
        const char *mark = strstr(word, "%s");
        if (*word)
            vector_push(&words, mark ? xformat("%.*s%s%s", (int)(mark - word), word, path, mark + 2)
                                     : xstrdup(word));
    }
    if (!words.count)
        return;
    if (!names_page)
        vector_push(&words, xstrdup(path));
    vector_push(&words, NULL);
    execvp(words.items[0], words.items);
    VECTOR_EACH(word, &words)
        free(*word);
}

/* As in $BROWSER, the commands are set apart by colons. Returns errno if none can be run. */
static int execute_first(const char *commands, const char *path, const struct passwd *user)
{
    if (user && !become(user))
        return errno;
    detach();
    AUTO_FREE char *copy = xstrdup(commands);
    errno = ENOENT;
    for (char *rest = copy, *command; (command = strsep(&rest, ":"));)
        execute(command, path);
    return errno;
}

static struct error *await_failure(pid_t child, const char *commands)
{
    AUTO_CLOSE int exit_fd = pidfd_of(child);
    poll(&(struct pollfd){exit_fd, POLLIN}, 1, PATIENCE_MS);
    int status = 0;
    if (waitpid(child, &status, WNOHANG) <= 0 || status == 0)
        return NULL;
    if (WIFSIGNALED(status))
        return error_new("%s died of signal %d", commands, WTERMSIG(status));
    return error_new("%s exited with status %d", commands, WEXITSTATUS(status));
}

/* The channel closes with a successful exec; otherwise errno comes back. */
static struct error *spawn(const char *commands, const char *path, const struct passwd *user)
{
    int ends[2], code;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno("cannot run %s", commands);
    AUTO_CLOSE int channel = ends[0];
    pid_t child = fork();
    if (child == 0) {
        code = execute_first(commands, path, user);
        _exit(write(ends[1], &code, sizeof code) < 0);
    }
    code = errno;
    close(ends[1]);
    if (child > 0 && TEMP_FAILURE_RETRY(read(channel, &code, sizeof code)) != sizeof code)
        return await_failure(child, commands);
    return error_advise(error_new("cannot run %s: %s", commands, strerror(code)),
                        "name your browser in BROWSER");
}

static struct error *start(const char *page_path)
{
    /* $BROWSER needs no display: editors set it to reach the machine that the user sits at. */
    const char *commands = variable("BROWSER");
    if (!commands && !variable("DISPLAY") && !variable("WAYLAND_DISPLAY"))
        return error_advise(error_new("there is no display"),
                            "copy the page to a machine with a browser, or set BROWSER");
    commands = commands ?: "xdg-open";
    AUTO_FREE char *path = realpath(page_path, NULL);
    struct stat file;
    if (!path || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return error_new("it is not a file");
    const struct passwd *user;
    TRY(find_sudo_user(&user));
    if (user)
        TRY(hand_over(path, user));
    return spawn(commands, path, user);
}

struct error *browser_open(const char *page_path)
{
    return error_wrap(start(page_path), "did not open %s", page_path);
}
