/* Has the scheduler run the calling thread as soon as it wakes, as far as this user may ask. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct hold_priority {
    bool is_real_time;
    uint64_t slice_ns, wanted_ns, longest_slice_ns;
};

void hold_priority_claim(struct hold_priority *priority);

/* Says how long the thread has just had to run without a break. */
void hold_priority_fit(struct hold_priority *priority, uint64_t run_ns);

/* Acts on that. For a moment when the thread can afford to lose its CPU. */
void hold_priority_renew(struct hold_priority *priority);
