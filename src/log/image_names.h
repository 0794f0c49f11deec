/* Names the frames that an image has handed out. */
#pragma once

#include "base/string_pool.h"
#include "target/image.h"

/* When a recording started. */
struct image_era {
    time_t started;
    uint64_t start_ns; /* by CLOCK_MONOTONIC; 0 if its samples have no such times */
};

/* Frames of closed images whose debug files are still to be downloaded. Each has a name to fall
 * back on, so that no file need stay open. A zeroed one is empty. */
struct late_names {
    VECTOR(struct late_binary) binaries;
    size_t frame_count;
    struct string_pool texts;
};

/* Writes their names, and has the image forget them. Those for which an offline listener forgoes a
 * download go to `late` instead. */
void image_name_frames(struct image *image, struct profile_writer *writer,
                       const struct namer_listener *listener, struct late_names *late,
                       struct image_era era);

/* Downloads the debug files, writes the names, and leaves it empty. */
void late_names_write(struct late_names *late, struct profile_writer *writer,
                      const struct namer_listener *listener);

void late_names_deinit(struct late_names *late);
