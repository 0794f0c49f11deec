/* The hooks that trampolines call. A file's trampolines start with the address of each. */
#pragma once

enum patch_hook {
    PATCH_HOOK_ENTRY,       /* of a function that is only counted */
    PATCH_HOOK_TIMED_ENTRY, /* of one whose exits all have the next hook */
    PATCH_HOOK_EXIT,
    PATCH_HOOK_LANDING, /* where an exception, a longjmp or the return from a tail call arrives */
    PATCH_HOOKS
};
