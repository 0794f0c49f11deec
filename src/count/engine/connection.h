/* The engine's way to backstay. */
#pragma once

#include "count/engine/thread.h"

extern struct counts *counts;
extern struct count_settings settings; /* a copy, which the program is less likely to hit */
extern uint32_t connection_space;

/* Maps the shared memory, and closes the descriptor. */
bool connection_open(int fd);

/* Whether backstay is still there. The program goes on regardless. */
bool connection_is_open(void);

/* Starts a list of stretches for this process, with those of the space that it has. */
void connection_begin_space(void);

/* Gives the calling thread its entry and the area that it counts in. */
void connection_join(struct thread *thread, uint32_t number);

/* The thread will count no more. */
void connection_leave(struct thread *thread);

/* Forgets the two without a word: they are another process's. */
void connection_disown(struct thread *thread);

/* Tells backstay the name that the calling thread has now. */
void connection_rename(struct thread *thread);

/* Waits for the answer, which is in the thread's entry. False if there will be none. */
bool connection_ask(struct thread *thread, enum count_question question);

void connection_note(enum count_sign sign);

/* Returns the incident, or NULL if there are too many. */
struct count_incident *connection_report(enum count_obstacle obstacle, const char *text);

/* Reports, and ends the process. */
_Noreturn void connection_refuse(enum count_obstacle obstacle, const char *text);
