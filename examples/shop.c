/* A make-believe server with three faults for the manual to find: a leak, a lock that is held for
 * too long, and a request that is sometimes slow. An argument gives the number of requests. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { WORKERS = 3, REQUESTS = 1000, REQUEST_SIZE = 20000, SESSION_SIZE = 600, ITEMS = 100 };

static pthread_mutex_t price_lock = PTHREAD_MUTEX_INITIALIZER;
static int prices[ITEMS];
static _Thread_local char *volatile last_session;
static long requests = REQUESTS;
static int order_log;

static char *allocate(size_t size)
{
    char *memory = malloc(size);
    if (!memory)
        err(EXIT_FAILURE, "malloc");
    return memory;
}

static NOINLINE char *receive_request(long number)
{
    usleep(1000); /* stands for the wait for a client */
    char *request = allocate(REQUEST_SIZE);
    memset(request, 'a' + (int)(number % 26), REQUEST_SIZE);
    return request;
}

static NOINLINE unsigned parse_request(const char *request)
{
    unsigned item = 0;
    for (int i = 0; i < REQUEST_SIZE; i++)
        item = (item * 31 + (unsigned char)request[i]) % ITEMS;
    return item;
}

static NOINLINE void open_session(const char *request)
{
    char *session = allocate(SESSION_SIZE);
    memcpy(session, request, SESSION_SIZE);
    last_session = session; /* the one before is never freed */
}

static NOINLINE void reload_prices(void)
{
    pthread_mutex_lock(&price_lock);
    usleep(50000); /* stands for a query to a database */
    for (int i = 0; i < ITEMS; i++)
        prices[i]++;
    if (pthread_mutex_unlock(&price_lock) != 0)
        abort();
}

static NOINLINE int look_up_price(unsigned item)
{
    pthread_mutex_lock(&price_lock);
    int price = prices[item];
    pthread_mutex_unlock(&price_lock);
    return price;
}

static NOINLINE void log_order(unsigned item, int price)
{
    char line[32];
    int length = snprintf(line, sizeof line, "item %u for %d\n", item, price);
    if (write(order_log, line, (size_t)length) != length)
        err(EXIT_FAILURE, "orders.log");
}

static NOINLINE void handle_request(long number)
{
    char *request = receive_request(number);
    open_session(request);
    if (number % 300 == 299)
        reload_prices();
    unsigned item = parse_request(request);
    log_order(item, look_up_price(item));
    free(request);
}

static void *serve(void *unused)
{
    static _Atomic long next_request;
    for (long number; (number = next_request++) < requests;)
        handle_request(number);
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        requests = strtol(argv[1], NULL, 10);
    order_log = open("orders.log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (order_log < 0)
        err(EXIT_FAILURE, "orders.log");
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if (pthread_create(&workers[i], NULL, serve, NULL) != 0)
            errx(EXIT_FAILURE, "cannot start a thread");
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    return 0;
}
