#include "runtime/hotspot/sites.h"

enum { MOST_SITES = 1 << 16, MOST_CALLS = 1 << 18, MOST_METHODS = 1 << 15, MOST_INLINED = 1024 };

bool jvm_sites_start(struct jvm_sites *sites, const struct arch *arch, struct peek *peek)
{
    const struct jvm_layout *layout = &sites->layout;
    sites->call_stub_return = peek_u64(peek, layout->global.call_stub_return);
    sites->has_records_everywhere = jvm_layout_has_flag(layout, peek, "DebugNonSafepoints");
    return jvm_machine_init(&sites->machine, arch, layout->release) &&
           code_cache_init(&sites->code_cache, layout, peek) &&
           unloading_init(&sites->methods.unloading, layout, peek) && sites->call_stub_return;
}

static void forget(struct jvm_sites *sites)
{
    jvm_methods_deinit(&sites->methods);
    id_map_deinit(&sites->all);
    vector_deinit(&sites->calls);
}

void jvm_sites_deinit(struct jvm_sites *sites)
{
    forget(sites);
    codelets_deinit(&sites->codelets);
}

void jvm_sites_trim(struct jvm_sites *sites)
{
    const struct jvm_methods *methods = &sites->methods;
    if (sites->all.count > MOST_SITES || sites->calls.count > MOST_CALLS ||
        MAX(methods->all.count, methods->texts.strings.count) > MOST_METHODS)
        forget(sites);
}

static bool add_call(struct jvm_sites *sites, struct peek *peek, const struct scope *scope,
                     bool has_line)
{
    const struct jvm_method *method =
        jvm_methods_find(&sites->methods, &sites->layout, peek, scope->method, sites->sample_ns);
    uint32_t index = MAX(scope->bytecode_index, 0);
    if (!method || (index && index >= method->code_size))
        return false;
    vector_push(&sites->calls, (struct java_call){method->function, method->file,
                                                  has_line ? jvm_method_line(method, index) : 0});
    return true;
}

/* Records are true only at return addresses, unless the compilers were told to keep them for every
 * instruction. Elsewhere the nearest one can be of any inlined method, and only the outermost is
 * certain. A record covers the instructions that end at its address. */
static bool add_calls(struct jvm_sites *sites, struct peek *peek, const struct blob *blob,
                      struct code_address address, struct jvm_site *site)
{
    uint64_t pc = address.link_address;
    struct scope scope = {blob->method};
    if (blob->kind == BLOB_METHOD && address.is_return)
        scope.caller = blob_find_scope(&sites->layout, peek, blob, pc, true);
    site->has_record = scope.caller;
    if (!scope.caller && sites->has_records_everywhere && blob->kind == BLOB_METHOD &&
        pc >= blob->body && pc < blob->stubs)
        scope.caller = blob_find_scope(&sites->layout, peek, blob, pc + !address.is_return, false);
    if (!scope.caller)
        return add_call(sites, peek, &scope, false);
    for (int depth = 0; scope.caller; depth++)
        if (depth == MOST_INLINED ||
            !blob_read_scope(&sites->layout, peek, blob, scope.caller, &scope) ||
            !add_call(sites, peek, &scope, true))
            return false;
    return scope.method == blob->method;
}

static bool describe_nmethod(struct jvm_sites *sites, struct peek *peek, const struct blob *blob,
                             struct code_address address, struct jvm_site *site)
{
    uint64_t inside = code_address_inside(address);
    site->is_deoptimized = jvm_frame_is_deoptimized(blob, address);
    site->saved_pc_offset = blob->saved_pc_offset;
    site->first_call = sites->calls.count;
    /* A call's stub only passes the call on, as does a method handle's frameless intrinsic. */
    bool passes_on = !blob->frame_size || (inside >= blob->stubs && inside < blob->handlers);
    if (site->is_deoptimized || passes_on)
        return site->is_deoptimized || !address.is_return;
    bool is_sound = add_calls(sites, peek, blob, address, site);
    site->call_count = sites->calls.count - site->first_call;
    return is_sound;
}

static bool describe(struct jvm_sites *sites, struct peek *peek, struct code_address address,
                     struct jvm_site *site)
{
    struct blob blob;
    if (!blob_find(&sites->code_cache, peek, code_address_inside(address), &blob))
        return false;
    *site = (struct jvm_site){blob.identity, peek->round, blob.kind};
    site->enters_java = blob.kind == BLOB_UPCALL;
    if (blob.kind == BLOB_INTERPRETER) {
        if (codelets_find_rules(&sites->codelets, &sites->layout, &sites->machine, peek, address,
                                &site->phase, &site->rules))
            site->source = site->phase == PHASE_RUNNING ? FRAME_DESCRIBED : FRAME_SCANNED;
    } else if (address.link_address == sites->call_stub_return) {
        site->enters_java = true;
        site->source = FRAME_DESCRIBED;
        site->rules = sites->machine.linked;
    } else {
        struct frame_question question = {&sites->layout, &sites->machine, peek, &blob, address};
        site->source = jvm_frame_find_rules(&question, &site->rules);
    }
    return !peek->has_failed &&
           (!blob.identity.is_nmethod || describe_nmethod(sites, peek, &blob, address, site));
}

static bool is_current(const struct jvm_sites *sites, struct peek *peek,
                       const struct jvm_site *site)
{
    if (site->checked_round == peek->round || blob_is_there(&sites->layout, peek, &site->blob))
        return true;
    bool has_exited = peek->has_failed;
    peek->has_failed = false;
    return has_exited && (!site->blob.is_nmethod ||
                          unloading_is_rare(&sites->methods.unloading, sites->sample_ns));
}

const struct jvm_site *jvm_sites_find(struct jvm_sites *sites, struct peek *peek,
                                      struct code_address address)
{
    uint64_t key = address.link_address << 1 | address.is_return;
    struct jvm_site *known = id_map_find(&sites->all, key), fresh;
    peek->has_failed = false;
    if (known && is_current(sites, peek, known)) {
        known->checked_round = peek->round;
        return known;
    }
    if (!describe(sites, peek, address, &fresh))
        return NULL;
    known = id_map_intern(&sites->all, key, fresh);
    *known = fresh;
    return known;
}
