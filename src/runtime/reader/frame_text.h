/* Builds a runtime_frame's name or file from pieces. What does not fit is left out. */
#pragma once

#include "runtime/reader/runtime.h"

/* Some bytes of the program's. */
struct remote_text {
    uint64_t address, size;
};

void frame_text_add(char text[RUNTIME_TEXT_SIZE], const char *piece);

/* The piece ends early if it has a zero. */
void frame_text_add_remote(char text[RUNTIME_TEXT_SIZE], struct peek *peek,
                           struct remote_text piece);

void frame_text_add_base_name(char text[RUNTIME_TEXT_SIZE], const char *path);

bool remote_text_equals(struct peek *peek, struct remote_text text, const char *word);

/* For a call's stamp. Of a long text it takes the size and the end. */
uint64_t remote_text_hash(struct peek *peek, struct remote_text text);
