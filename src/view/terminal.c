#include "view/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/clock.h"
#include "base/memory.h"

enum { ESCAPE_DELAY_MS = 25 };

static SCREEN *screen;
static WINDOW *keyboard; /* reading from a pad does not show a picture that the key makes stale */
static FILE *input;
static int signal_pipe[2] = {-1, -1};

/* What a signal handler needs to give the terminal back, since it cannot call ncurses. */
static struct {
    volatile sig_atomic_t is_due;
    int fd;
    struct termios modes;
    char text[256];
} undo;

static void restore(void)
{
    if (!undo.is_due)
        return;
    undo.is_due = false;
    tcsetattr(undo.fd, TCSANOW, &undo.modes);
    (void)!write(STDOUT_FILENO, undo.text, strlen(undo.text));
}

static void restore_and_die(int signal_number)
{
    restore();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void pass_to_loop(int signal_number)
{
    int saved = errno;
    (void)!write(signal_pipe[1], &(char){signal_number}, 1);
    errno = saved;
}

static void (*handler_for(int signal_number))(int)
{
    static const int served[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH};
    static const int harmless[] = {SIGCHLD, SIGURG, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < COUNT_OF(served); i++)
        if (served[i] == signal_number)
            return pass_to_loop;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (harmless[i] == signal_number)
            return SIG_DFL;
    return restore_and_die;
}

/* ncurses leaves alone the signals that have a handler. */
static struct error *catch_signals(void)
{
    if (pipe2(signal_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_from_errno("cannot make a pipe");
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction old, new = {.sa_handler = handler_for(number), .sa_flags = SA_RESTART};
        if (sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(number, &new, NULL);
    }
    return NULL;
}

static void prepare_undo(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    char *end = stpcpy(undo.text, has_mouse() ? "\033[?1006;1000l" : "");
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        const char *text = tigetstr(capabilities[i]);
        if (text && strlen(text) < sizeof undo.text / (COUNT_OF(capabilities) + 1))
            end = stpncpy(end, text, strcspn(text, "$")); /* where a delay starts */
    }
    undo.is_due = true;
    memory_failure_hook = restore;
}

/* Over ssh, the variables often name a locale that the server lacks. */
static void choose_locale(void)
{
    if (setlocale(LC_CTYPE, ""))
        return;
    const char *name = getenv("LC_ALL") ?: getenv("LC_CTYPE") ?: getenv("LANG") ?: "";
    if (strcasestr(name, "utf"))
        setlocale(LC_CTYPE, "C.UTF-8");
}

/* Likewise for the terminal's name. */
static SCREEN *open_screen(void)
{
    const char *const names[] = {getenv("TERM"), "xterm-256color", "xterm", "vt100"};
    SCREEN *opened = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !opened; i++)
        opened = newterm(names[i], stdout, input);
    return opened;
}

struct error *terminal_check(void)
{
    const char *name = getenv("TERM");
    if (!isatty(STDOUT_FILENO))
        return error_new("standard output is not a terminal");
    if (name && strcmp(name, "dumb") == 0)
        return error_new("this terminal cannot move its cursor (TERM is dumb)");
    input = input ?: isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    return input ? NULL : error_new("there is no terminal to read keys from");
}

struct error *terminal_open(void)
{
    TRY(terminal_check());
    tcdrain(STDOUT_FILENO); /* a background job stops here, before it reads the shell's modes */
    TRY(catch_signals());
    undo.fd = fileno(input);
    tcgetattr(undo.fd, &undo.modes);
    choose_locale();
    use_tioctl(true);
    screen = open_screen();
    if (!screen)
        return error_advise(error_new("this machine has no description of the terminal"),
                            "install terminfo files (in Debian, ncurses-base)");
    mousemask(BUTTON1_PRESSED | BUTTON1_RELEASED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    prepare_undo();
    cbreak();
    noecho();
    keyboard = memory_check(newpad(1, 1));
    keypad(keyboard, true);
    nodelay(keyboard, true);
    leaveok(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    mouseinterval(0);
    curs_set(0);
    const char *no_color = getenv("NO_COLOR");
    if (!(no_color && *no_color) && has_colors() && start_color() == OK)
        use_default_colors();
    return NULL;
}

void terminal_close(void)
{
    if (!screen)
        return;
    endwin();
    undo.is_due = false;
    delscreen(screen);
    screen = NULL;
}

int terminal_input_fd(void)
{
    return fileno(input);
}

void terminal_repaint(void)
{
    struct winsize size;
    if (!screen)
        return;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

static int take_signal(void)
{
    char number;
    if (read(signal_pipe[0], &number, 1) != 1)
        return 0;
    if (number != SIGCONT && number != SIGWINCH)
        return number;
    /* After SIGSTOP, the shell has put its own modes in place. */
    if (number == SIGCONT && screen && !isendwin())
        reset_prog_mode();
    terminal_repaint();
    return SIGWINCH;
}

int terminal_wait(struct pollfd *watched, size_t count, uint64_t until_ns)
{
    enum { SIGNALS, KEYS, OWN };
    struct pollfd all[OWN + TERMINAL_MOST_WATCHED] = {{signal_pipe[0], POLLIN},
                                                      {screen ? fileno(input) : -1, POLLIN}};
    for (size_t i = 0; i < count; i++)
        all[OWN + i] = (struct pollfd){watched[i].fd, watched[i].events};
    struct timespec wait = clock_timespec(until_ns - MIN(until_ns, clock_now_ns()));
    ppoll(all, OWN + count, until_ns == UINT64_MAX ? NULL : &wait, NULL);
    for (size_t i = 0; i < count; i++)
        watched[i].revents = all[OWN + i].revents;
    return take_signal() ?: all[KEYS].revents & (POLLHUP | POLLERR) ? SIGHUP : 0;
}

static struct key read_mouse(void)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return (struct key){0};
    int code = event.bstate & BUTTON1_PRESSED    ? PRESS_CLICK
               : event.bstate & BUTTON1_RELEASED ? PRESS_RELEASE
               : event.bstate & BUTTON4_PRESSED  ? PRESS_WHEEL_UP
               : event.bstate & BUTTON5_PRESSED  ? PRESS_WHEEL_DOWN
                                                 : 0;
    return (struct key){code, event.x, event.y};
}

static struct key translate(wint_t special)
{
    static const struct {
        wint_t special;
        int code;
    } codes[] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
        {KEY_BTAB, PRESS_TAB},
    };
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].special == special)
            return (struct key){codes[i].code};
    return special == KEY_MOUSE ? read_mouse() : (struct key){0};
}

bool terminal_read_key(struct key *key)
{
    do {
        wint_t code;
        int kind = wget_wch(keyboard, &code);
        if (kind == ERR)
            return false;
        *key = kind == KEY_CODE_YES ? translate(code)
                                    : (struct key){code == '\b' ? PRESS_BACKSPACE : (int)code};
    } while (!key->code);
    return true;
}

void terminal_suspend(void)
{
    if (screen)
        endwin();
    undo.is_due = false;
    struct sigaction ours;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
    if (!screen)
        return;
    tcdrain(STDOUT_FILENO); /* `bg` stops it again */
    undo.is_due = true;
    terminal_repaint();
    doupdate();
}

void terminal_die_of(int signal_number)
{
    terminal_close();
    restore_and_die(signal_number);
}
