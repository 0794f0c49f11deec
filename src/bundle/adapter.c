/* Preloaded into the archive's backstay. It leads the bundled libraries to the data that came with
 * them, since the host may have none, or that of another C library. They take such paths only from
 * the environment, which the profiled program must get unchanged; so only they are shown the
 * variables. */
#include <dlfcn.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bundle/hiding.h"

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

#define UTF8_LOCALE "C.UTF-8"

static char folder[PATH_MAX];
static char *terminfo_folders;
static locale_t utf8;

struct loan {
    char **original, **lent;
    char *variable;
};

/* Puts `start` and the bundled folder before all other variables, until `take_back`. No other
 * thread may use the environment meanwhile. */
static struct loan lend(const char *start)
{
    size_t count = 0;
    while (environ[count])
        count++;
    struct loan loan = {environ, calloc(count + 2, sizeof *environ)};
    if (!loan.lent || asprintf(&loan.variable, "%s%s", start, folder) < 0)
        return (struct loan){environ, loan.lent};
    loan.lent[0] = loan.variable;
    memcpy(loan.lent + 1, environ, count * sizeof *environ);
    environ = loan.lent;
    return loan;
}

static void take_back(struct loan *loan)
{
    environ = loan->original;
    free(loan->lent);
    free(loan->variable);
}

/* The host's descriptions come first. */
static void list_terminfo_folders(void)
{
    const char *own = getenv("TERMINFO_DIRS");
    if (asprintf(&terminfo_folders, "%s:/lib/terminfo:/usr/share/terminfo:%s/terminfo", own ?: "",
                 folder) < 0)
        terminfo_folders = NULL;
}

/* In the variables, a colon would end the path. */
static void find_folder(void)
{
    dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_ORIGIN, folder);
    if (!strchr(folder, ':'))
        return;
    int fd = open(folder, O_PATH | O_CLOEXEC);
    snprintf(folder, sizeof folder, "/proc/self/fd/%d",
             fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    close(fd);
}

/* The C library reads its list of them once, at the first conversion of any kind. */
static void list_converters(void)
{
    struct loan loan = lend("GCONV_PATH=");
    iconv_close(iconv_open("UTF-8", "ASCII"));
    take_back(&loan);
}

__attribute__((constructor)) static void start(void)
{
    hiding_change(environ, HIDING_HIDDEN, HIDING_SHOWN);
    find_folder();
    list_terminfo_folders();
    list_converters();
    struct loan loan = lend("LOCPATH=");
    utf8 = NEXT(newlocale)(LC_CTYPE_MASK, UTF8_LOCALE, NULL);
    take_back(&loan);
}

/* ncurses asks through this function. The C library's own calls do not come here. */
char *getenv(const char *name)
{
    if (terminfo_folders && strcmp(name, "TERMINFO_DIRS") == 0)
        return terminfo_folders;
    return secure_getenv(name); /* the same, since the starter refuses to run with privileges */
}

/* Any thread may ask for it, so it was loaded at the start. */
locale_t newlocale(int category_mask, const char *locale, locale_t base)
{
    if (utf8 && category_mask == LC_CTYPE_MASK && !base && strcmp(locale, UTF8_LOCALE) == 0)
        return duplocale(utf8);
    return NEXT(newlocale)(category_mask, locale, base);
}

char *setlocale(int category, const char *locale)
{
    char *result = NEXT(setlocale)(category, locale);
    if (result)
        return result;
    struct loan loan = lend("LOCPATH=");
    result = NEXT(setlocale)(category, locale);
    take_back(&loan);
    return result;
}
