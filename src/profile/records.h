/* Turns the records of a profile file into the items of a profile. Every index is checked here, so
 * that nothing later has to. */
#pragma once

#include "base/budget.h"
#include "base/cursor.h"
#include "profile/levels.h"
#include "profile/successions.h"

/* Set the first three members, and zero the rest. */
struct record_reader {
    struct profile *profile;
    enum profile_parts parts;
    struct budget *budget;
    VECTOR(uint32_t) strings; /* by their numbers in the file, those in the profile's pool */
    struct successions successions;
    struct levels levels;
    uint64_t last_named_frame, last_frame_of_node, last_counted_node, last_costed_frame,
        last_time_us, last_start_ns;
    bool is_described; /* the file says what its contents are: see migration.h */
    struct error *refusal;
};

/* Takes a chunk's records up to the first invalid one, at which it fails the cursor. An error means
 * that the profile is past a limit. */
MUST_CHECK struct error *records_read(struct record_reader *reader, struct cursor *chunk);

/* The bytes that a function takes, with the label that it gets of its name and its binary's path.
 */
uint64_t records_function_cost(const struct profile *profile, const char *name, uint32_t binary);

void record_reader_deinit(struct record_reader *reader);
