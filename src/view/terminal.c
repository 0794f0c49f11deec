#include "view/terminal.h"

#include <ctype.h>
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/clock.h"
#include "base/memory.h"

enum { ESCAPE_DELAY_MS = 25 };

/* The mouse is read here: ncurses loses a press if its release arrives with it, as over ssh. */
#define MOUSE_ON  "\033[?1000h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1000l"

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
    static const int served[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1,
                                 SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH};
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

static void set_mouse(const char *mode)
{
    if (tigetstr("kmous"))
        (void)!write(STDOUT_FILENO, mode, strlen(mode));
}

static void leave_screen(void)
{
    set_mouse(MOUSE_OFF);
    endwin();
    undo.is_due = false;
}

static void prepare_undo(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    char *end = stpcpy(undo.text, tigetstr("kmous") ? MOUSE_OFF : "");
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
    prepare_undo();
    cbreak();
    noecho();
    keyboard = memory_check(newpad(1, 1));
    keypad(keyboard, true);
    nodelay(keyboard, true);
    leaveok(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    keyok(KEY_MOUSE, false);
    set_mouse(MOUSE_ON);
    curs_set(0);
    const char *no_color = getenv("NO_COLOR");
    if (!(no_color && *no_color) && has_colors() && start_color() == OK)
        use_default_colors();
    return NULL;
}

void terminal_close(void)
{
    if (!screen) {
        restore();
        return;
    }
    leave_screen();
    delscreen(screen);
    screen = NULL;
}

void terminal_pass_keys(void)
{
    struct termios modes = undo.modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    *undo.text = '\0';
    undo.is_due = true;
    tcsetattr(undo.fd, TCSANOW, &modes);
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
    return (struct key){0};
}

/* The button is as xterm numbers it; positions count from 1. */
static struct key mouse_key(long button, long x, long y, bool is_release)
{
    enum { MODIFIERS = 4 | 8 | 16, OLD_RELEASE = 3, WHEEL = 64 };
    button &= ~MODIFIERS;
    int code = is_release || button == OLD_RELEASE ? PRESS_RELEASE
               : button == 0                       ? PRESS_CLICK
               : button == WHEEL                   ? PRESS_WHEEL_UP
               : button == WHEEL + 1               ? PRESS_WHEEL_DOWN
                                                   : 0;
    return (struct key){code, (short)(x - 1), (short)(y - 1)};
}

/* After an escape. The bytes of a key that ncurses does not know must not pass for keys. */
static struct key read_sequence(void)
{
    int next = wgetch(keyboard);
    if (next != '[' && next != 'O') {
        if (next != ERR)
            ungetch(next);
        return (struct key){PRESS_ESCAPE};
    }
    wtimeout(keyboard, ESCAPE_DELAY_MS);
    long numbers[3] = {0};
    size_t count = 0, size = 0;
    for (; (next = wgetch(keyboard)) >= ' ' && next < '@'; size++) {
        count += next == ';';
        if (isdigit(next) && count < COUNT_OF(numbers))
            numbers[count] = MIN(numbers[count] * 10 + next - '0', SHRT_MAX);
    }
    for (size_t i = 0; i < COUNT_OF(numbers) && next == 'M' && !size; i++)
        numbers[i] = wgetch(keyboard) - ' ';
    nodelay(keyboard, true);
    return next == 'M' || next == 'm' ? mouse_key(numbers[0], numbers[1], numbers[2], next == 'm')
                                      : (struct key){0};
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
        if (key->code == PRESS_ESCAPE)
            *key = read_sequence();
    } while (!key->code);
    return true;
}

void terminal_suspend(void)
{
    if (screen)
        leave_screen();
    else
        restore();
    struct sigaction ours;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
    if (!screen)
        return;
    tcdrain(STDOUT_FILENO); /* `bg` stops it again */
    undo.is_due = true;
    set_mouse(MOUSE_ON);
    terminal_repaint();
    doupdate();
}

void terminal_die_of(int signal_number)
{
    terminal_close();
    restore_and_die(signal_number);
}
