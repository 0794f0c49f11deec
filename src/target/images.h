/* The bodies of code that stacks pass through, by number. Processes that map one file share its
 * image, and a number is never reused, so whatever is cached by it stays true. */
#pragma once

#include "base/map.h"
#include "binary/binary.h"
#include "target/runtime_binary.h"
#include "target/system.h"
#include "unwind/walk.h"

/* Numbers that every target has. */
enum {
    IMAGE_NONE,
    IMAGE_UNKNOWN, /* for addresses in no mapping */
    IMAGE_KERNEL,
    IMAGE_LANGUAGES, /* the functions that runtimes run: see runtime_names.h */
};

enum image_kind {
    IMAGE_OF_FILE,
    IMAGE_OF_JIT,
    IMAGE_OF_KERNEL,
    IMAGE_OF_UNKNOWN,
    IMAGE_OF_LANGUAGES
};

struct image {
    enum image_kind kind;
    char *path;
    size_t user_count;       /* the regions and processes that refer to it */
    struct binary *binary;   /* of a file */
    uint64_t archive_offset; /* where that file starts, if it is mapped from inside another */
    struct error *flaw;      /* why the file cannot be had, or what is in doubt about it; or NULL */
    struct runtime_binary *runtime; /* or NULL */
    enum language runs; /* if it is a runtime's own code, whose frames the language's stand for */

    /* Of one process's generated code. */
    struct perf_map map;
    char *dump_path; /* if its runtime has announced a jitdump */
    int dump_fd;     /* or -1 */
};

struct images {
    const struct system *system;
    const struct namer_listener *listener;
    VECTOR(struct image *) all; /* NULL once closed */
    struct map by_identity;
    VECTOR(uint32_t) unused; /* open but without users, the longest so first */
    bool reads_runtimes, has_met_runtime;
    uint64_t space_versions;
};

/* The system and the listener, which may be NULL, must outlive the images. */
void images_init(struct images *images, const struct system *system,
                 const struct namer_listener *listener);
void images_deinit(struct images *images);

static inline struct image *images_get(const struct images *images, uint32_t number)
{
    return images->all.items[number];
}

/* The region for a notice of a mapping. Its image is IMAGE_NONE if the code is generated. */
struct code_region images_map(struct images *images, const struct event *notice);

/* Whether the mapping is still the one for which the region was made. */
bool images_confirm(const struct images *images, const struct code_region *region,
                    const struct mapping *mapping);

/* A new image for the generated code of a process. */
uint32_t images_add_jit(struct images *images, pid_t pid);

/* For code that no mapping names. Takes the file. */
uint32_t images_add_file(struct images *images, struct elf_file *file);

/* Whether the mapping holds no code, but announces a jitdump. */
bool images_is_dump(const struct mapping *mapping);

/* Has that dump name an image of generated code. */
void images_give_dump(struct images *images, uint32_t number, const struct event *notice);

/* Tells the user why a runtime's stacks stay native. */
void image_note_obstacle(const struct image *image, const struct namer_listener *listener,
                         const char *obstacle);

/* An image without users stays open until it is closed, since programs are run again. */
void images_hold(struct images *images, uint32_t number);
void images_release(struct images *images, uint32_t number);
void images_close(struct images *images, uint32_t number);

/* Answers a walk's question. A row_source with the images as its context. */
void images_find_row(void *context, uint32_t number, struct code_address address,
                     struct row_answer *answer);
