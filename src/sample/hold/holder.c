#include "sample/hold/holder.h"

void holder_init(struct holder *holder)
{
    *holder = (struct holder){0};
    hold_exchange_init(&holder->exchange);
}

void holder_deinit(struct holder *holder)
{
    holder_stop(holder);
    for (size_t i = holder->delivered; i < holder->reports.count; i++)
        hold_exchange_give_back(&holder->exchange, &holder->reports.items[i]);
    vector_deinit(&holder->reports);
    hold_proof_deinit(&holder->proof);
    hold_exchange_deinit(&holder->exchange);
}

void holder_start(struct holder *holder, const struct perf_events *events, int drain_fd)
{
    struct hold_reader_options options = {&holder->exchange,
                                          events->plan.period_ns / events->waking_count, drain_fd};
    VECTOR_EACH(ring, &events->rings.all) {
        struct hold_reader *reader =
            ring->is_for_notices ? NULL : hold_reader_start(ring, &options);
        if (reader)
            vector_push(&holder->readers, reader);
    }
}

void holder_stop(struct holder *holder)
{
    VECTOR_EACH(reader, &holder->readers)
        hold_reader_end(*reader);
    vector_deinit(&holder->readers);
    hold_exchange_shrink(&holder->exchange);
}

void holder_collect(struct holder *holder)
{
    hold_reports *reports = &holder->reports;
    if (holder->delivered) {
        reports->count -= holder->delivered;
        memmove(reports->items, reports->items + holder->delivered,
                reports->count * sizeof *reports->items);
        holder->delivered = 0;
    }
    hold_exchange_collect(&holder->exchange, reports);
}

static void deliver_report(struct holder *holder, const struct hold_report *report,
                           const struct event_handler *handler)
{
    struct event event = {EVENT_HOLD, report->ended_ns, report->pid, report->tid};
    event.hold = (struct hold){
        .outcome = report->outcome,
        .sample_ns = report->sample_ns,
        .began_ns = report->woken_ns,
        .size = hold_copy_size(&report->copy),
    };
    if (hold_proof_judge(&holder->proof, report)) {
        event.hold.outcome = HOLD_VOUCHED;
        event.hold.memory = hold_copy_memory(&report->copy);
        event.hold.glimpse = report->glimpse;
    }
    handler->handle(handler->context, &event);
    hold_exchange_give_back(&holder->exchange, report);
}

void holder_deliver(struct holder *holder, uint64_t until_ns, const struct event_handler *handler)
{
    while (holder->delivered < holder->reports.count &&
           holder->reports.items[holder->delivered].ended_ns <= until_ns)
        deliver_report(holder, &holder->reports.items[holder->delivered++], handler);
}

void holder_observe(struct holder *holder, const struct event *event, struct perf_label label)
{
    if (label.is_evidence || event->kind == EVENT_LOST_CAPTURES)
        hold_proof_take_evidence(&holder->proof, event);
    else if (event->kind == EVENT_CAPTURE && event->capture.wakes_reader)
        hold_proof_take_sample(&holder->proof, event, label.cpu);
}
