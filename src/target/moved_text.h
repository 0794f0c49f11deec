/* Recognizes a file's code in memory that no file backs. To get huge pages, a program copies its
 * text and puts the copy at the original's addresses. */
#pragma once

#include "target/address_space.h"

/* Gives the region's image those parts of the region that have its code, in place of what the space
 * has there. Returns whether there were any. */
bool moved_text_claim(struct address_space *space, pid_t tid, struct code_region region);

/* For a process whose original mappings were never seen: lets the files on both sides of each piece
 * of fileless code claim it, since a program leaves its headers or its data where they were. */
void moved_text_search(struct address_space *space, pid_t pid, pid_t tid);
