/* Turns the agents' messages into events. */
#pragma once

#include "sample/signal/mail_reader.h"
#include "target/event.h"

/* For any kind but MAIL_PROGRAM and MAIL_NOTE. If the handler's walk needs more of a stack than was
 * copied, the agents are asked for more. */
void mail_events_emit(const struct letter *letter, struct mailbox *mailbox,
                      const struct event_handler *handler);
