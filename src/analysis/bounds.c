#include "analysis/bounds.h"

#include "analysis/words/figures.h"

enum { MOST_METRICS = 256 };

/* Each limit of size is a fixed part, and a part that grows with the profile. In bytes. */
enum { BASE_TEXT = 256 << 20, TEXT_PER_LINE = 1 << 10 };
enum { BASE_OUTPUT = 1 << 30, OUTPUT_PER_SAMPLE = 4 << 10 };

static struct error *check_sums(const struct profile *profile)
{
    unsigned __int128 sums[MOST_METRICS] = {0};
    VECTOR_EACH(sample, &profile->samples)
        sums[sample->metric] += sample->weight;
    for (size_t i = 0; i < profile->metrics.count; i++) {
        const char *name = profile->metrics.items[i].name;
        uint64_t most = BOUNDS_LARGEST_SUM / MAX(profile_weight_ns(profile, i), 1);
        if (sums[i] > most)
            return error_new("the weights of %s add up to more than the limit of %s", name,
                             figure_count(most).text);
    }
    return NULL;
}

static struct error *check_times(const struct profile *profile)
{
    uint64_t all_bits = profile->origin.period_ns | profile->totals.duration_ns;
    VECTOR_EACH(sample, &profile->samples)
        all_bits |= sample->time_ns;
    VECTOR_EACH(call, &profile->timeline)
        all_bits |= call->start_ns | call->duration_ns | (call->start_ns + call->duration_ns);
    return all_bits > BOUNDS_LARGEST_SUM ? error_new("it has a time past the limit of 292 years")
                                         : NULL;
}

/* Of the names and paths that describe a frame. One without lines is named after its binary. */
static uint64_t frame_text_size(const struct profile *profile, const struct profile_frame *frame)
{
    uint64_t size = MAX(frame->line_count, 1) * strlen(profile->binaries.items[frame->binary].path);
    for (uint32_t i = 0; i < frame->line_count; i++) {
        const struct profile_line *line = &profile->lines.items[frame->first_line + i];
        size += strlen(profile->functions.items[line->function].name) + strlen(line->file);
    }
    return size;
}

static struct error *check_text(const struct profile *profile)
{
    uint64_t most = BASE_TEXT + (uint64_t)TEXT_PER_LINE * profile->lines.count, size = 0;
    for (size_t i = 0; i < profile->frames.count && size <= most; i++)
        size += frame_text_size(profile, &profile->frames.items[i]);
    if (size > most)
        return error_new("the names and paths of its frames add up to more than the limit of %s",
                         figure_size(most).text);
    return NULL;
}

struct error *bounds_check_profile(const struct profile *profile)
{
    if (profile->metrics.count > MOST_METRICS)
        return error_new("it has %s metrics, and the limit is %d",
                         figure_count(profile->metrics.count).text, MOST_METRICS);
    TRY(check_sums(profile));
    TRY(check_times(profile));
    return check_text(profile);
}

uint64_t bounds_largest_output(const struct profile *profile)
{
    return BASE_OUTPUT +
           (uint64_t)OUTPUT_PER_SAMPLE *
               (profile->samples.count + profile->timeline.count + profile->callees.count);
}

struct error *bounds_check_output(const struct profile *profile, uint64_t size, const char *remedy)
{
    uint64_t most = bounds_largest_output(profile);
    if (size <= most)
        return NULL;
    return error_advise(
        error_new("the output would be larger than the limit of %s for this profile",
                  figure_size(most).text),
        "%s", remedy);
}
