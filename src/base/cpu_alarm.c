#include "base/cpu_alarm.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void on_signal(int number, siginfo_t *info, void *registers)
{
    (void)number;
    (void)registers;
    const struct cpu_alarm *alarm = info->si_value.sival_ptr;
    if (info->si_code == SI_TIMER)
        alarm->ring(alarm->context);
}

bool cpu_alarm_set(struct cpu_alarm *alarm, uint64_t period_ns)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, .sigev_value.sival_ptr = alarm};
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &alarm->timer) != 0)
        return false;
    pthread_mutex_lock(&turn);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGVTALRM, &action, &alarm->old_action);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &wanted, &alarm->old_mask);
    struct timespec period = {.tv_nsec = period_ns};
    timer_settime(alarm->timer, 0, &(struct itimerspec){period, period}, NULL);
    return true;
}

void cpu_alarm_clear(struct cpu_alarm *alarm)
{
    timer_delete(alarm->timer);
    pthread_sigmask(SIG_SETMASK, &alarm->old_mask, NULL);
    sigaction(SIGVTALRM, &alarm->old_action, NULL);
    pthread_mutex_unlock(&turn);
}
