/* Tells the engine where the functions of each file start and end, so that it can tell a tail call
 * from a jump. */
#pragma once

#include "channel/counts.h"
#include "log/pipeline.h"

/* Of --toggle-collect. */
struct toggle {
    const char *pattern;
    bool has_matched;
};

struct toggles {
    VECTOR(struct toggle) all;
};

struct count_functions {
    struct counts *shared;
    struct images *images;
    struct toggles *toggles;
    VECTOR(struct walk_frame) entries; /* by number, less FUNCTION_FIRST_REAL */
    struct map numbers;                /* by a hash of the entry */
    ID_MAP(struct listed_image) listed;
    uint32_t listed_count;    /* of functions in the shared memory */
    uint32_t generated_image; /* or IMAGE_NONE */
    bool has_lost_image;
};

void count_functions_deinit(struct count_functions *functions);

/* Answer QUESTION_IMAGE and QUESTION_FUNCTION. */
void count_functions_identify(struct count_functions *functions, struct count_thread *thread);
void count_functions_find(struct count_functions *functions, struct count_thread *thread);

/* The target's image for a number that the engine gives, whatever that is. */
uint32_t count_functions_image(struct count_functions *functions, uint32_t image);

/* Likewise the entry of a function. */
struct walk_frame count_functions_entry(struct count_functions *functions, uint32_t number);
