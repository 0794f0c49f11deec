#include "analysis/ipc.h"

struct ipc_sums {
    uint64_t weights[IPC_PARTS], samples[IPC_PARTS];
};

/* The two must count the same modes of the processor. */
static bool find_metrics(const struct profile *profile, uint16_t metrics[IPC_PARTS])
{
    const struct profile_metric *instructions = profile_find_metric(profile, QUANTITY_INSTRUCTIONS);
    VECTOR_EACH(cycles, &profile->metrics) {
        if (instructions && cycles->quantity == QUANTITY_CYCLES &&
            cycles->skips_user == instructions->skips_user &&
            cycles->skips_kernel == instructions->skips_kernel) {
            metrics[IPC_INSTRUCTIONS] = instructions - profile->metrics.items;
            metrics[IPC_CYCLES] = cycles - profile->metrics.items;
            return true;
        }
    }
    return false;
}

double ipc_overall(const struct profile *profile)
{
    uint16_t metrics[IPC_PARTS];
    if (!find_metrics(profile, metrics))
        return 0;
    uint64_t cycles = profile_metric_total(profile, metrics[IPC_CYCLES]);
    return cycles ? (double)profile_metric_total(profile, metrics[IPC_INSTRUCTIONS]) / cycles : 0;
}

static uint32_t innermost_function(const struct profile *profile, uint32_t node)
{
    const struct profile_frame *frame = profile_node_frame(profile, node);
    return profile->lines.items[frame->first_line + frame->line_count - 1].function;
}

void ipc_init(struct ipc *ipc, const struct selection *selection, struct labels *labels)
{
    const struct profile *profile = selection->profile;
    *ipc = (struct ipc){0};
    ipc->is_known = find_metrics(profile, ipc->metrics);
    if (!ipc->is_known)
        return;
    AUTO(map_deinit) struct map function_labels = {0};
    VECTOR_EACH(sample, &profile->samples) {
        enum ipc_part part =
            sample->metric == ipc->metrics[IPC_CYCLES] ? IPC_CYCLES : IPC_INSTRUCTIONS;
        if (sample->metric != ipc->metrics[part])
            continue;
        uint32_t function = innermost_function(profile, sample->node);
        uint32_t label = map_get(&function_labels, function);
        if (label == MAP_ABSENT)
            label = map_intern(&function_labels, function,
                               labels_add_function(labels, profile, function));
        while (ipc->by_label.count <= label)
            vector_push(&ipc->by_label, (struct ipc_sums){0});
        ipc->by_label.items[label].weights[part] += sample->weight;
        ipc->by_label.items[label].samples[part]++;
    }
}

void ipc_deinit(struct ipc *ipc)
{
    vector_deinit(&ipc->by_label);
}

double ipc_of(const struct ipc *ipc, uint32_t label)
{
    const struct ipc_sums *sums = label < ipc->by_label.count ? &ipc->by_label.items[label] : NULL;
    if (!sums || !sums->weights[IPC_CYCLES] ||
        MIN(sums->samples[IPC_INSTRUCTIONS], sums->samples[IPC_CYCLES]) < IPC_LEAST_SAMPLES)
        return 0;
    return (double)sums->weights[IPC_INSTRUCTIONS] / sums->weights[IPC_CYCLES];
}
