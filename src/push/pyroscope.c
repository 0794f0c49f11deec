#include "push/pyroscope.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "export/formats/pprof.h"
#include "push/pyroscope.pb-c.h"

/* Turns a profile into as many pprof profiles as a Pyroscope server needs to accept it. */

/* The part is not compressed, and lasts only for the call. */
typedef void parts_taker(void *context, const struct buffer *pprof);

/* A server's default limits. Past the size, before compression, it answers 429 however long one
 * waits. A stack past the depth is cut without a word. */
enum { MOST_STACKS = 16000, LARGEST_PPROF = 2000000, DEEPEST_STACK = 1000 };

/* The kernel numbers its threads after a slash, as in kworker/3:1. */
static const char *lasting_name(struct profile *profile, const struct profile_thread *thread)
{
    const struct profile_process *process = profile_process_of(profile, thread);
    if (!process || !process->is_kernel_thread)
        return thread->process_name;
    AUTO_FREE char *name = xstrdup(thread->process_name);
    name[strcspn(name, "/")] = '\0';
    return string_pool_keep(&profile->strings, name);
}

/* The server makes a series of each set of labels on samples, and has room for only so many. So of
 * a thread, only its process's name and cgroup are kept. A command line may have secrets. */
static void generalize(struct profile *profile)
{
    AUTO(map_deinit) struct map first_by_labels = {0};
    AUTO_FREE uint32_t *firsts = xcalloc(profile->threads.count, sizeof *firsts);
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = profile_process_of(profile, thread);
        const char *name = lasting_name(profile, thread);
        *thread = (struct profile_thread){0, 0, name, "", thread->process};
        uint64_t labels =
            map_pair(string_pool_number(&profile->strings, name),
                     string_pool_number(&profile->strings, process ? process->cgroup : ""));
        firsts[i] = map_intern(&first_by_labels, labels, i);
    }
    VECTOR_EACH(sample, &profile->samples)
        sample->thread = firsts[sample->thread];
    profile->origin.command = "";
}

static int compare_stacks(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    return COMPARE(a->node, b->node) ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->ending, b->ending);
}

/* Leaves one sample for each stack of each thread, with like stacks near each other. */
static void add_up(struct profile *profile)
{
    vector_sort(&profile->samples, compare_stacks);
    size_t kept = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (kept && compare_stacks(&profile->samples.items[kept - 1], sample) == 0)
            profile->samples.items[kept - 1].weight += sample->weight;
        else
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
}

/* By node: how many frames its stack has. The caller frees it. */
static uint32_t *node_depths(const struct profile *profile)
{
    uint32_t *depths = xcalloc(profile->nodes.count, sizeof *depths);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        depths[i] = parent == PROFILE_NO_NODE ? 1 : depths[parent] + 1;
    }
    return depths;
}

static void note_deep_stacks(struct profile *profile, const uint32_t *depths)
{
    VECTOR_EACH(sample, &profile->samples) {
        if (depths[sample->node] > DEEPEST_STACK) {
            vector_push(&profile->notes,
                        "some stacks have over 1,000 frames, and by default a server cuts those "
                        "short; raise its -validation.max-profile-stacktrace-depth");
            return;
        }
    }
}

/* How many of the first `most` samples may fit in one request, at a byte for each frame. */
static size_t count_fitting(const struct profile_sample *samples, size_t most,
                            const uint32_t *depths)
{
    size_t count = 0;
    for (uint64_t frames = 0; count < most && frames < LARGEST_PPROF; count++)
        frames += depths[samples[count].node];
    return count;
}

/* Packs as many stacks at a time as the server takes. The parts start at different times, or it
 * would take them for copies of one. */
static void pack_parts(struct selection selection, const uint32_t *depths, parts_taker *take,
                       void *context)
{
    struct profile part = *selection.profile;
    selection.profile = &part;
    size_t left = part.samples.count, most = MOST_STACKS;
    do {
        part.samples.count = count_fitting(part.samples.items, MIN(left, most), depths);
        AUTO(buffer_deinit) struct buffer pprof = pprof_pack(&selection);
        if (pprof.size > LARGEST_PPROF && part.samples.count > 1) {
            most = howmany(part.samples.count, 2);
        } else {
            take(context, &pprof);
            left -= part.samples.count;
            part.samples.items = left ? part.samples.items + part.samples.count : NULL;
            part.origin.start_unix_ns += MILLISECOND;
        }
    } while (left);
}

/* Changes the profile, and adds to its notes what the server is likely to lose. */
static struct error *parts_make(struct profile *profile, parts_taker *take, void *context)
{
    static const struct filter everything;
    generalize(profile);
    add_up(profile);
    AUTO(selection_deinit) struct selection selection = {0};
    TRY(selection_init(&selection, profile, &everything));
    AUTO_FREE uint32_t *depths = node_depths(profile);
    note_deep_stacks(profile, depths);
    pack_parts(selection, depths, take, context);
    return NULL;
}

/* A server's default limits. It takes 30 labels, and adds some of its own. */
enum { MOST_LABELS = 24, LONGEST_NAME = 1024, LONGEST_VALUE = 2048, LONGEST_TENANT = 150 };
enum { UUID_TEXT_SIZE = 37 };

static bool is_made_of(const char *text, const char *punctuation)
{
    const char *at = text;
    while (*at && (isalnum((uint8_t)*at) || strchr(punctuation, *at)))
        at++;
    return at > text && !*at;
}

static struct error *check_label(const char *name, const char *value)
{
    AUTO_FREE char *printable = text_printable(value);
    if (!is_made_of(name, "_") || isdigit((uint8_t)*name) || strlen(name) > LONGEST_NAME)
        return error_new("'%s' cannot name a label: use letters, digits and _, and no digit first",
                         name);
    if (strncmp(name, "__", 2) == 0 || strcmp(name, "process") == 0)
        return error_new("the label %s is reserved", name);
    if (!*value || strlen(value) > LONGEST_VALUE || strcmp(printable, value) != 0)
        return error_new("the label %s needs a value of 1 to %d bytes of printable UTF-8", name,
                         LONGEST_VALUE);
    return NULL;
}

struct error *pyroscope_set_label(struct pyroscope *server, const char *name, const char *value)
{
    TRY(check_label(name, value));
    VECTOR_EACH(label, &server->labels) {
        if (strcmp(label->name, name) == 0) {
            free(label->value);
            label->value = xstrdup(value);
            return NULL;
        }
    }
    if (server->labels.count == MOST_LABELS)
        return error_new("there can be at most %d labels", MOST_LABELS);
    vector_push(&server->labels, (struct pyroscope_label){xstrdup(name), xstrdup(value)});
    return NULL;
}

static struct error *set_user(struct credentials *credentials, const char *user)
{
    if (credentials->user)
        return error_new("the URL has a user already");
    if (strchr(user, ':'))
        return error_advise(error_new("a user name cannot have a colon"),
                            "give the password as the token");
    if (!credentials->token)
        return error_advise(error_new("a user needs a token"),
                            "set " CREDENTIALS_VARIABLE " or give --token-file");
    credentials->user = xstrdup(user);
    return NULL;
}

static struct error *check_tenant(const char *name)
{
    if (!is_made_of(name, "!-_.*'()"))
        return error_new("a tenant's name has only letters, digits and !-_.*'()");
    if (strlen(name) > LONGEST_TENANT || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return error_new("a tenant's name has at most %d bytes, and is neither . nor ..",
                         LONGEST_TENANT);
    return NULL;
}

struct error *pyroscope_open(struct pyroscope *server, const struct pyroscope_options *options)
{
    struct credentials *credentials = &server->credentials;
    if (options->tenant)
        TRY(check_tenant(options->tenant));
    TRY(http_open(options->url, "/push.v1.PusherService/Push", credentials, &server->http));
    TRY(credentials_find_token(credentials, options->token_path));
    if (options->user)
        TRY(set_user(credentials, options->user));
    if (options->authorities_path)
        TRY(http_trust(server->http, options->authorities_path));
    http_add_header(server->http, "User-Agent", "backstay");
    http_add_header(server->http, "Content-Type", "application/proto");
    http_add_header(server->http, "Connect-Protocol-Version", "1");
    if (options->tenant)
        http_add_header(server->http, "X-Scope-OrgID", options->tenant);
    AUTO_FREE char *authorization = credentials_authorization(credentials);
    if (authorization)
        http_add_header(server->http, "Authorization", authorization);
    return NULL;
}

void pyroscope_deinit(struct pyroscope *server)
{
    VECTOR_EACH(label, &server->labels) {
        free(label->name);
        free(label->value);
    }
    vector_deinit(&server->labels);
    credentials_deinit(&server->credentials);
    http_close(server->http);
}

static void make_uuid(char text[UUID_TEXT_SIZE])
{
    uint16_t words[8];
    memcpy(words, (uint64_t[]){random_number(), random_number()}, sizeof words);
    snprintf(text, UUID_TEXT_SIZE, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", words[0], words[1],
             words[2], words[3] & 0xfff, (words[4] & 0x3fff) | 0x8000, words[5], words[6],
             words[7]);
}

static struct buffer make_request(const struct pyroscope *server, const struct buffer *pprof)
{
    AUTO(buffer_deinit) struct buffer gzipped = pprof_compress(pprof);
    static const struct pyroscope_label kind = {"__name__", "process_cpu"};
    char uuid[UUID_TEXT_SIZE];
    Pyroscope__Upload upload = PYROSCOPE__UPLOAD__INIT;
    upload.pprof = (ProtobufCBinaryData){gzipped.size, gzipped.bytes};
    make_uuid(upload.uuid = uuid);

    Pyroscope__Label labels[MOST_LABELS + 1], *listed[MOST_LABELS + 1];
    Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
    series.n_labels = server->labels.count + 1;
    series.labels = listed;
    series.n_uploads = 1;
    series.uploads = (Pyroscope__Upload *[]){&upload};
    for (size_t i = 0; i < series.n_labels; i++) {
        const struct pyroscope_label *label = i ? &server->labels.items[i - 1] : &kind;
        pyroscope__label__init(listed[i] = &labels[i]);
        labels[i].name = label->name;
        labels[i].value = label->value;
    }
    Pyroscope__Request message = PYROSCOPE__REQUEST__INIT;
    message.n_series = 1;
    message.series = (Pyroscope__Series *[]){&series};
    struct buffer request = {0};
    pyroscope__request__pack(
        &message, buffer_extend(&request, pyroscope__request__get_packed_size(&message)));
    return request;
}

struct submission {
    const struct pyroscope *server;
    struct sender *sender;
};

static void submit_part(void *context, const struct buffer *pprof)
{
    const struct submission *submission = context;
    sender_add(submission->sender, make_request(submission->server, pprof));
}

struct error *pyroscope_submit(const struct pyroscope *server, struct profile *profile,
                               struct sender *sender)
{
    return parts_make(profile, submit_part, &(struct submission){server, sender});
}

/* Connect sends its code "aborted", which is worth another try, as 409, and "unimplemented", which
 * is not, as 501. */
static enum outcome outcome_of(const struct http_reply *reply)
{
    long status = reply->status;
    if (status / 100 == 2 && !reply->is_page)
        return OUTCOME_DELIVERED;
    bool may_pass = !status || status == 408 || status == 409 || status == 429 ||
                    (status >= 500 && status != 501);
    return may_pass ? OUTCOME_TRY_LATER : OUTCOME_REFUSED;
}

static const char *explanation(const struct pyroscope *server, const struct http_reply *reply)
{
    if (reply->status == 401 || reply->status == 403)
        return "check the token, --user and --tenant";
    if (reply->status / 100 == 3 || reply->status == 404 || reply->status == 501 ||
        (reply->is_page && reply->status < 300))
        return "check that the URL is the server's own, with no /ingest or other endpoint";
    return reply->is_page || credentials_show_in(&server->credentials, reply->text) ? ""
                                                                                    : reply->text;
}

void pyroscope_send(void *context, const struct buffer *request, uint64_t timeout_ns,
                    struct receipt *receipt)
{
    struct pyroscope *server = context;
    struct http_reply reply;
    http_post(server->http, request, timeout_ns, &reply);
    long status = reply.status;
    receipt->outcome = outcome_of(&reply);
    receipt->was_sent = reply.was_sent;
    receipt->retry_after_ns = reply.retry_after_ns;
    const char *origin = http_origin(server->http), *why = explanation(server, &reply);
    receipt->reason = status ? xformat("%s answered %ld%s%s%.*s", origin, status,
                                       reply.is_page ? " with a web page" : "", *why ? ": " : "",
                                       (int)strcspn(why, "\r\n"), why)
                             : xformat("no answer from %s: %s", origin, reply.text);
}
