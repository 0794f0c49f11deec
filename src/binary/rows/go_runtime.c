#include "binary/rows/go_runtime.h"

#include "base/search.h"
#include "binary/elf/go_module.h"
#include "binary/names/go_functions.h"

enum { LONGEST_FUNCTION = 2048, LARGEST_OFFSET = 1024, SAVED_CONTEXT_AFTER_SP = 24 };

static const struct {
    const char *name;
    enum go_role role;
} roles[] = {
    {"runtime.schedule", GO_SCHEDULES},        {"runtime.execute", GO_SCHEDULES},
    {"runtime.stopm", GO_SCHEDULES},           {"runtime.stoplockedm", GO_SCHEDULES},
    {"runtime.coroswitch_m", GO_SCHEDULES},    {"crosscall2", GO_CALLED_BY_C},
    {"runtime.sigtramp", GO_CALLED_BY_C},      {"runtime.asyncPreempt", GO_INTERRUPTS},
    {"runtime.systemstack", GO_BORROWS_STACK}, {"runtime.mcall", GO_YIELDS},
    {"runtime.morestack", GO_GROWS_STACK},     {"runtime.asmcgocall", GO_CALLS_C},
    {"runtime.cgocallback", GO_CALLS_BACK},    {"time.now", GO_MOVES_SP},
};

/* An assembly function may share its name with a wrapper, which leaves the stack pointer alone. */
static enum go_role role_of(const struct go_functions *table, size_t index)
{
    const char *name = go_functions_name(table, index);
    bool writes_sp = go_functions_writes_sp(table, index);
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (*name == *roles[i].name && strcmp(name, roles[i].name) == 0)
            return writes_sp || roles[i].role < GO_MOVES_SP ? roles[i].role : GO_ORDINARY;
    return writes_sp && strncmp(name, "runtime.", strlen("runtime.")) == 0 ? GO_MOVES_SP
                                                                           : GO_ORDINARY;
}

static void decode(const struct elf_file *file, struct range range, go_instructions *code)
{
    const struct decoder *decoder = decoder_for(file->arch);
    uint8_t bytes[LONGEST_FUNCTION];
    size_t size =
        elf_file_peek(file, range.start, bytes, MIN(range.end - range.start, sizeof bytes));
    for (size_t at = 0; decoder && at < size; at += vector_last(code)->is.size) {
        struct go_instruction next = {range.start + at};
        decoder->decode(bytes + at, size - at, next.link_address, &next.is, next.effects);
        vector_push(code, next);
    }
}

/* What a function's instructions do, in the order of their addresses. */
typedef VECTOR(struct effect) effects;

static void analyse(const struct elf_file *file, struct go_function *function, effects *all)
{
    go_instructions code = {0};
    decode(file, function->range, &code);
    go_stack_flow_init(&function->flow, file->arch, &code);
    VECTOR_EACH(instruction, &code)
        for (size_t i = 0; i < instruction->is.effect_count; i++)
            vector_push(all, instruction->effects[i]);
    vector_deinit(&code);
}

/* 0 for one that is no field's. */
static uint16_t offset_of(const struct effect *effect)
{
    return effect->offset > 0 && effect->offset < LARGEST_OFFSET ? effect->offset : 0;
}

/* The offsets of the last loads that have led to a register's value, the latest first. */
struct path {
    uint16_t offsets[3];
    bool is_from_stack; /* the latest one */
};

static void follow(struct path *paths, const struct arch *arch, const struct effect *effect)
{
    struct path base = paths[effect->base];
    if (effect->kind == EFFECT_LOAD)
        paths[effect->reg] = (struct path){{offset_of(effect), base.offsets[0], base.offsets[1]},
                                           effect->base == arch->sp};
    else if (effect->kind == EFFECT_SET)
        paths[effect->reg] = base;
}

/* `systemstack` comes back by sp = g->m->curg->sched.sp. */
static void read_way_back(struct go_layout *layout, const struct arch *arch, const effects *code)
{
    struct path paths[REGISTER_NONE + 1] = {0};
    VECTOR_EACH(effect, code) {
        follow(paths, arch, effect);
        const uint16_t *offsets = paths[arch->sp].offsets;
        if (offsets[0] && offsets[1] && offsets[2] && !layout->g_sp) {
            layout->g_sp = offsets[0];
            layout->m_curg = offsets[1];
            layout->g_m = offsets[2];
        }
    }
}

/* `mcall` saves the stack pointer in the running goroutine. */
static void read_g_register(struct go_layout *layout, const effects *code)
{
    VECTOR_EACH(effect, code) {
        if (effect->kind == EFFECT_STORE && layout->g_sp && offset_of(effect) == layout->g_sp) {
            layout->g_register = effect->base;
            layout->is_known = true;
        }
    }
}

/* Of the registers that `morestack` saves, the link register is next after the closure's context.
 */
static void read_link(struct go_layout *layout, const effects *code)
{
    VECTOR_EACH(effect, code)
        if (effect->kind == EFFECT_STORE && effect->base == layout->g_register &&
            offset_of(effect) > layout->g_sp + SAVED_CONTEXT_AFTER_SP)
            layout->g_link = MIN(layout->g_link ?: LARGEST_OFFSET, offset_of(effect));
}

/* A callback may move the goroutine's stack. So `asmcgocall` stores the `g` and then its depth in
 * that stack, and after the call reloads the `g` to find the stack's end. */
static void read_c_call(struct go_layout *layout, const struct arch *arch, const effects *code)
{
    struct path paths[REGISTER_NONE + 1] = {0};
    VECTOR_EACH(effect, code) {
        if (effect->kind == EFFECT_LOAD && effect->offset == GO_G_STACK_END &&
            effect->base != arch->sp && paths[effect->base].is_from_stack)
            layout->c_call_g = paths[effect->base].offsets[0];
        follow(paths, arch, effect);
    }
    bool follows_g = false;
    VECTOR_EACH(effect, code) {
        if (effect->kind != EFFECT_STORE || effect->base != arch->sp ||
            effect->reg == arch->entry_row->return_column)
            continue;
        if (follows_g) {
            layout->c_call_depth = offset_of(effect);
            return;
        }
        follows_g = effect->offset == layout->c_call_g;
    }
}

static void read_layout(struct go_layout *layout, const struct arch *arch,
                        const effects *code_by_role)
{
    read_way_back(layout, arch, &code_by_role[GO_BORROWS_STACK]);
    read_g_register(layout, &code_by_role[GO_YIELDS]);
    read_link(layout, &code_by_role[GO_GROWS_STACK]);
    read_c_call(layout, arch, &code_by_role[GO_CALLS_C]);
    /* It is at the bottom of the frame, apart from a return address. */
    layout->callback_outer_sp = arch_has_link_register(arch) ? arch->stack_alignment : 0;
}

void go_runtime_init(struct go_runtime *runtime, const struct elf_file *file)
{
    *runtime = (struct go_runtime){0};
    struct go_functions table = go_functions_read(file);
    if (!table.count)
        return;
    runtime->text = (struct range){table.text_start, go_module_of(file)->text_end};
    effects code_by_role[GO_CALLS_BACK + 1] = {0};
    for (size_t i = 0; i < table.count; i++) {
        struct go_function function = {.role = role_of(&table, i)};
        struct symbol symbol;
        if (function.role == GO_ORDINARY || !go_functions_get(&table, i, &symbol))
            continue;
        function.range = (struct range){symbol.start, symbol.end};
        if (function.role >= GO_MOVES_SP)
            analyse(file, &function, &code_by_role[function.role]);
        runtime->layout.has_callbacks |= strcmp(symbol.name, "crosscall2") == 0;
        vector_push(&runtime->functions, function);
    }
    read_layout(&runtime->layout, file->arch, code_by_role);
    for (size_t i = 0; i < COUNT_OF(code_by_role); i++)
        vector_deinit(&code_by_role[i]);
}

void go_runtime_deinit(struct go_runtime *runtime)
{
    VECTOR_EACH(function, &runtime->functions)
        go_stack_flow_deinit(&function->flow);
    vector_deinit(&runtime->functions);
}

const struct go_function *go_runtime_function(const struct go_runtime *runtime,
                                              uint64_t link_address)
{
    static const struct go_function ordinary;
    const struct go_function *all = runtime->functions.items;
    size_t before = count_at_most(all, runtime->functions.count, range.start, link_address);
    return before && link_address < all[before - 1].range.end ? &all[before - 1] : &ordinary;
}
