/* All the images of a recording, by number. Processes that map one file share its image, and a
 * number is never reused, so whatever is cached by it stays true. */
#pragma once

#include "log/image_names.h"
#include "target/event.h"

enum {
    IMAGE_NONE,
    IMAGE_UNKNOWN, /* for addresses in no mapping */
    IMAGE_KERNEL,
};

struct images {
    struct profile_writer *writer;
    struct namer_listener listener;
    const struct arch *arch;
    const struct archive *archive; /* NULL in a live recording */
    time_t started;
    /* If set: when the samples' times start, by CLOCK_MONOTONIC. */
    const uint64_t *start_ns;
    VECTOR(struct image *) all; /* NULL once closed */
    struct map by_identity;
    VECTOR(uint32_t) unused; /* open but without users, the longest so first */
    struct late_names late;
};

/* The writer must outlive the images, which must not move. The listener may be NULL. */
void images_init(struct images *images, struct profile_writer *writer,
                 const struct namer_listener *listener);

/* The same, for code that an archive finds. That must outlive them too. */
void images_init_archived(struct images *images, struct profile_writer *writer,
                          const struct namer_listener *listener, const struct archive *archive);

void images_deinit(struct images *images);

static inline struct image *images_get(const struct images *images, uint32_t number)
{
    return images->all.items[number];
}

/* The region for a notice of a mapping. Its image is IMAGE_NONE if the code is generated. */
struct code_region images_map(struct images *images, const struct event *notice);

/* A new image for the generated code of a process. */
uint32_t images_add_jit(struct images *images, pid_t pid);

/* Whether the mapping holds no code, but announces a jitdump. */
bool images_is_dump(const struct mapping *mapping);

/* Has that dump name an image of generated code. */
void images_give_dump(struct images *images, uint32_t number, const struct event *notice);

void images_hold(struct images *images, uint32_t number);
void images_release(struct images *images, uint32_t number);

/* Unused images stay open, since programs are run again; but not too many. */
bool images_are_crowded(const struct images *images);

/* Names and closes the older unused images. No stack may still refer to them. Names that need a
 * download, which would hold up the recording, are put off until all are closed. */
void images_close_unused(struct images *images);

/* Names them all, and goes on with another profile. */
void images_turn_over(struct images *images, struct profile_writer *next);

/* Names and closes them all. */
void images_close_all(struct images *images);

struct row_source images_row_source(struct images *images);
