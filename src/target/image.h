/* A body of code that stacks pass through: a file, a process's generated code, or the kernel.
 * It hands out the profile's frames, and remembers them until they are named. */
#pragma once

#include "binary/binary.h"
#include "profile/writer.h"
#include "target/archive.h"
#include "unwind/walk.h"

struct image {
    enum profile_binary_kind kind;
    char *path;
    struct binary *binary;         /* of an ELF image */
    size_t user_count;             /* the regions and processes that refer to it */
    const struct archive *archive; /* NULL in a live recording */
    struct error *absence;         /* why the archive lacks its file, or NULL */
    char *dump_path;               /* of generated code, if its runtime has announced a jitdump */
    int dump_fd;                   /* or -1 */
    uid_t owner;                   /* of the process with generated code; 0 if not known */

    /* For the generated code of a process in other namespaces, where the path does not lead: its
     * own /tmp, held open, and its ID as it knows it. Otherwise the ID is 0. */
    int inner_folder;
    pid_t inner_pid;

    uint32_t profile_binary; /* valid once it has a frame */
    struct map frame_numbers;
};

/* Takes the path and the binary, which may be NULL. */
struct image *image_create(enum profile_binary_kind kind, char *path, struct binary *binary);

/* The profile's number for the frame, which is written if it is new. */
uint32_t image_frame(struct image *image, struct profile_writer *writer,
                     const struct walk_frame *frame);

struct image_frame {
    uint64_t link_address;
    uint32_t number;
    enum profile_step step;
};

struct image_frames {
    VECTOR(struct image_frame) list;
};

/* Moves the frames that it has handed out to an empty list, in the order of their addresses. */
void image_take_frames(struct image *image, struct image_frames *frames);

void image_destroy(struct image *image);

/* Answers a walk's question, as a row_source does. */
void image_find_row(struct image *image, struct code_address address, struct row_answer *answer);
