/* Interposes on C++ new and delete in all their forms. */
#pragma once

/* After heap_start. */
void new_start(void);
