/* Instructions per cycle, in a profile that has both events. */
#pragma once

#include "analysis/select/selection.h"
#include "analysis/tree/labels.h"

enum ipc_part { IPC_INSTRUCTIONS, IPC_CYCLES, IPC_PARTS };

/* With fewer samples of either event, a ratio would be mostly chance. */
enum { IPC_LEAST_SAMPLES = 20 };

struct ipc {
    bool is_known;
    uint16_t metrics[IPC_PARTS];
    VECTOR(struct ipc_sums) by_label;
};

/* Of the whole profile, by the counters' own totals where it has them. 0 if it is unknown. */
double ipc_overall(const struct profile *profile);

/* Sums the samples that the filters admit by their innermost function, whose label is added. */
void ipc_init(struct ipc *ipc, const struct selection *selection, struct labels *labels);

/* Accepts a zeroed struct. */
void ipc_deinit(struct ipc *ipc);

/* In the function's own code. 0 if it is unknown. */
double ipc_of(const struct ipc *ipc, uint32_t label);
