/* Names the frames that an image has handed out. */
#pragma once

#include "record/image.h"

/* When a recording started. */
struct image_era {
    time_t started;
    uint64_t start_ns; /* by CLOCK_MONOTONIC; 0 if its samples have no such times */
};

/* Writes their names, and has the image forget them. */
void image_name_frames(struct image *image, struct profile_writer *writer,
                       const struct namer_listener *listener, struct image_era era);
