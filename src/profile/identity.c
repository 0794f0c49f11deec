#include "profile/identity.h"

#include "base/hash.h"

uint64_t identity_of_binary(const struct profile_binary *binary)
{
    uint64_t hash = hash_mix(0, map_pair(binary->kind, binary->language));
    hash = hash_mix(hash, hash_text(binary->path));
    hash = hash_mix(hash, hash_text(binary->build_id));
    hash = hash_mix(hash, binary->code_digest);
    return hash_mix(hash, binary->modified_unix_ns);
}

uint64_t identity_of_thread(const struct profile_thread *thread)
{
    uint64_t hash = hash_mix(0, map_pair(thread->pid, thread->tid));
    hash = hash_mix(hash, hash_text(thread->name));
    hash = hash_mix(hash, hash_text(thread->process_name));
    return hash_mix(hash, thread->process);
}

uint64_t identity_of_frame(const struct profile *profile, const struct profile_frame *frame)
{
    uint64_t hash =
        hash_mix(hash_mix(0, frame->link_address), map_pair(frame->binary, frame->step));
    for (uint32_t i = 0; i < frame->line_count; i++) {
        const struct profile_line *line = &profile->lines.items[frame->first_line + i];
        hash = hash_mix(hash, hash_text(profile->functions.items[line->function].name));
        hash = hash_mix(hash, line->number);
    }
    return hash;
}
