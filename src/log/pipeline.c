#include "log/pipeline.h"

static bool take_download(void *context, const char *path, uint64_t done, uint64_t total)
{
    const struct namer_listener *user = &((struct pipeline *)context)->user;
    return !user->progress || user->progress(user->context, path, done, total);
}

static void take_note(void *context, const char *text)
{
    struct pipeline *pipeline = context;
    if (log_note(&pipeline->log, text))
        namer_note(&pipeline->user, "%s", text);
}

void pipeline_init(struct pipeline *pipeline, const struct system *system,
                   struct profile_writer *writer, struct namer_listener listener)
{
    *pipeline = (struct pipeline){
        .log = {&pipeline->target, writer, &pipeline->listener, .periods_metric = -1},
        .listener = {take_download, take_note, pipeline},
        .user = listener,
    };
    target_init(&pipeline->target, system, &pipeline->listener);
}

void pipeline_deinit(struct pipeline *pipeline)
{
    target_deinit(&pipeline->target);
    log_deinit(&pipeline->log);
}

void pipeline_take(struct pipeline *pipeline, const struct event *event)
{
    struct losses *losses = &pipeline->losses;
    if (event->kind == EVENT_LOST_CAPTURES)
        losses->in_rings += event->lost_count;
    else if (event->kind == EVENT_DROPPED_CAPTURES)
        losses->dropped += event->lost_count;
    else if (event->kind == EVENT_LOST_NOTICES)
        losses->notices += event->lost_count;
    else if (event->kind == EVENT_THROTTLE)
        losses->throttles++;
    else if (event->kind == EVENT_NOTE)
        log_note(&pipeline->log, event->name);
    tasks_take_notice(&pipeline->target.tasks, event);
}
