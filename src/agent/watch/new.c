/* A C++ runtime's operators call malloc and free, which count; these wrappers then only mark the
 * caller. But an allocator may have operators of its own, which call nothing. */
#include "agent/watch/new.h"

#include <stdlib.h>

#include "agent/common/loaded_file.h"
#include "agent/watch/heap.h"

enum { ALIGNS = 1, RETURNS_NULL = 2 };

#define NEW_FORMS(X, stem)                                                                         \
    X(stem, 0)                                                                                     \
    X(stem##RKSt9nothrow_t, RETURNS_NULL)                                                          \
    X(stem##St11align_val_t, ALIGNS) X(stem##St11align_val_tRKSt9nothrow_t, ALIGNS | RETURNS_NULL)
#define DELETE_FORMS(X, stem)                                                                      \
    X(stem)                                                                                        \
    X(stem##m)                                                                                     \
    X(stem##RKSt9nothrow_t)                                                                        \
    X(stem##St11align_val_t) X(stem##mSt11align_val_t) X(stem##St11align_val_tRKSt9nothrow_t)
#define NEWS(X)    NEW_FORMS(X, _Znwm) NEW_FORMS(X, _Znam)
#define DELETES(X) DELETE_FORMS(X, _ZdlPv) DELETE_FORMS(X, _ZdaPv)

/* No form takes more than three words. */
typedef void *operation(uintptr_t, uintptr_t, uintptr_t);

/* It is looked up once: a block must not come from one runtime and go back to another. */
struct form {
    const char *name;
    unsigned traits;
    operation *next; /* NULL in a C program */
    bool is_allocators;
    _Atomic bool is_found;
};

static void find(struct form *form)
{
    form->next = dlsym(RTLD_NEXT, form->name);
    form->is_allocators = heap_is_allocator(form->next);
    form->is_found = true;
}

static inline operation *next_of(struct form *form)
{
    if (!LIKELY(form->is_found))
        find(form);
    return form->next;
}

/* For a weak reference that was bound before the wrapper could be withdrawn. */
static void *allocate_in_c(const struct form *form, size_t size, uintptr_t alignment)
{
    void *block = form->traits & ALIGNS ? aligned_alloc(alignment, size) : malloc(size);
    if (!block && !(form->traits & RETURNS_NULL))
        abort();
    return block;
}

/* An exception leaves `caller` behind, which is harmless: the recorder looks for it only near the
 * leaf, and a call from the program replaces it. */
static ALWAYS_INLINE void *allocate(struct form *form, size_t size, uintptr_t second,
                                    uintptr_t third, const void *caller)
{
    static _Thread_local const void *outer_frame;
    operation *next = next_of(form);
    if (!heap_is_watched())
        return next ? next(size, second, third) : allocate_in_c(form, size, second);
    const void *frame = __builtin_frame_address(0);
    enum { NESTING_SIZE = 256 }; /* one form calls another from a small frame, or by a jump */
    if (!heap_thread.caller || (uintptr_t)outer_frame - (uintptr_t)frame - 1 > NESTING_SIZE)
        heap_thread.caller = caller;
    outer_frame = frame;
    heap_expect();
    void *block = next ? next(size, second, third) : allocate_in_c(form, size, second);
    if (form->is_allocators)
        heap_see(block, size);
    heap_thread.caller = NULL;
    return block;
}

static ALWAYS_INLINE void release(struct form *form, void *block, uintptr_t second, uintptr_t third)
{
    operation *next = next_of(form);
    if (form->is_allocators)
        heap_forget(block);
    if (next)
        next((uintptr_t)block, second, third);
    else
        free(block);
}

#define DEFINE_NEW(name, traits)                                                                   \
    static struct form form##name = {#name, traits};                                               \
    EXPORTED void *wrap##name(size_t size, uintptr_t second, uintptr_t third) __asm__(#name);      \
    void *wrap##name(size_t size, uintptr_t second, uintptr_t third)                               \
    {                                                                                              \
        return allocate(&form##name, size, second, third, __builtin_return_address(0));            \
    }

#define DEFINE_DELETE(name)                                                                        \
    static struct form form##name = {#name};                                                       \
    EXPORTED void wrap##name(void *block, uintptr_t second, uintptr_t third) __asm__(#name);       \
    void wrap##name(void *block, uintptr_t second, uintptr_t third)                                \
    {                                                                                              \
        release(&form##name, block, second, third);                                                \
    }

NEWS(DEFINE_NEW)
DELETES(DEFINE_DELETE)

/* Hides a wrapper that has nothing to call, so that a library that comes later finds the operator
 * that it would have found without the agent. */
#define FIND(name, ...)                                                                            \
    if (!next_of(&form##name))                                                                     \
        loaded_file_redirect(#name, wrap##name, NULL);

void new_start(void)
{
    NEWS(FIND)
    DELETES(FIND)
}
