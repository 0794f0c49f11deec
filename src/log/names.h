/* Writes the names of an image's frames. */
#pragma once

#include "base/string_pool.h"
#include "profile/writer.h"
#include "target/images.h"

struct unnamed_frame {
    uint64_t link_address;
    uint32_t number;
    enum profile_step step;
};

/* One image being named. */
struct naming {
    const struct image *image;
    uint32_t profile_binary;
    const struct system *system;
    uint64_t start_ns; /* of the samples, by CLOCK_MONOTONIC; 0 if they have no such times */
    struct profile_writer *writer;
    const struct namer_listener *listener;
    VECTOR(struct unnamed_frame) frames; /* by address */
    struct namer **kept_kernel; /* or NULL; saves reading its symbols for each few frames */
};

/* Frames of closed images whose debug files are still to be downloaded. Each has a name to fall
 * back on, so that no file need stay open. A zeroed one is empty. */
struct late_names {
    VECTOR(struct late_binary) binaries;
    size_t frame_count;
    struct string_pool texts;
};

/* Frames for which an offline listener forgoes a download go to `late` instead. */
void names_write(struct naming *naming, struct late_names *late);

/* Downloads the debug files, writes the names, and leaves it empty. */
void late_names_write(struct late_names *late, struct profile_writer *writer,
                      const struct namer_listener *listener);

void late_names_deinit(struct late_names *late);
