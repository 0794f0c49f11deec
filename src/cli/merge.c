#include "analysis/merge.h"

#include "analysis/load.h"
#include "cli/command.h"
#include "cli/message.h"

struct options {
    VECTOR(struct named_profile) inputs;
    const char *output_path;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    switch (key) {
    case 'o':
        options->output_path = argument;
        return 0;
    case ARGP_KEY_ARG:
        vector_push(&options->inputs, (struct named_profile){.path = argument});
        return 0;
    case ARGP_KEY_END:
        if (!options->inputs.count || !options->output_path)
            message_usage_error(state, "give the profiles, and a name for their sum with -o");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static struct error *run(struct options *options, struct profile *profiles)
{
    VECTOR_EACH(input, &options->inputs) {
        struct profile *profile = &profiles[input - options->inputs.items];
        TRY(profile_load(profile, input->path, PROFILE_WITH_TIMELINE));
        input->profile = profile;
        if (!profile->is_finished || *profile->damage)
            message("warning: %s is %s; merging what it holds", input->path,
                    *profile->damage ? "damaged" : "cut short");
    }
    return merge_write(options->inputs.items, options->inputs.count, options->output_path);
}

int command_merge(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "OUT", 0, "The profile to write; one that is there is kept as OUT.old"},
        {0},
    };
    static const struct argp argp = {flags, parse, "FILE... -o OUT",
                                     "Add profiles up into one, as if their runs had followed each "
                                     "other. They must have the same metrics."
                                     "\vExample:\n"
                                     "  backstay merge run-*.data -o all.data"};
    struct options options = {0};
    command_parse(&argp, argc, argv, 0, &options);
    AUTO_FREE struct profile *profiles = xcalloc(options.inputs.count, sizeof *profiles);
    int status = message_outcome(run(&options, profiles));
    for (size_t i = 0; i < options.inputs.count; i++)
        profile_deinit(&profiles[i]);
    vector_deinit(&options.inputs);
    return status;
}
