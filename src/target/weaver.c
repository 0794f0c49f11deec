#include "target/weaver.h"

#include "base/clock.h"
#include "runtime/reader/compiler.h"

enum { ROOT_FRAME_SIZE = 4096, UNKNOWN_STACK_SIZE = 64 << 10 };

struct woven_call {
    size_t native_frame, order;
    uint64_t address; /* among the names */
};

/* One runtime's turn at a stack. */
struct turn {
    struct weaver *weaver;
    const struct process_runtime *runtime;
    struct sampled_stack *stack;
    size_t first; /* of its frames, the first in user mode */
    struct native_stack native;
    size_t sound_count; /* of those */
};

void weaver_deinit(struct weaver *weaver)
{
    runtime_names_clear(&weaver->names);
    free(weaver->glimpser);
    free(weaver->peek);
    vector_deinit(&weaver->answered);
    vector_deinit(&weaver->native);
    vector_deinit(&weaver->calls);
    vector_deinit(&weaver->woven);
    vector_deinit(&weaver->frames);
    vector_deinit(&weaver->places);
}

/* A thread that keeps still is read through its window, which notes when that last was. */
static size_t read_process(void *context, uint64_t address, void *out, size_t size)
{
    const struct weaver *weaver = context;
    const struct system *system = weaver->images->system;
    if (system_window_shows(&weaver->capture->stack))
        return system_window_read(&weaver->capture->stack, address, out, size);
    return system->read(system->context, weaver->thread->tid, address, out, size);
}

static void begin_round(struct weaver *weaver)
{
    VECTOR_EACH(query, &weaver->answered)
        rule_cache_forget_query(weaver->cache, *query);
    weaver->answered.count = 0;
    weaver->round_pid = weaver->thread->process->pid;
    weaver->round_ns = clock_now_ns();
    weaver->peek = weaver->peek ?: xcalloc(1, sizeof *weaver->peek);
    peek_restart(weaver->peek, (struct peek_source){read_process, weaver});
}

bool weaver_begin(struct weaver *weaver, struct thread *thread, struct capture *capture)
{
    struct process *process = thread->process;
    weaver->thread = thread;
    weaver->capture = capture;
    process_runtimes_update(&process->runtimes, &process->space);
    bool is_of_round = process->pid == weaver->round_pid && thread->event_ns &&
                       thread->event_ns < weaver->round_ns && !system_window_shows(&capture->stack);
    if (!is_of_round && (process->runtimes.all.count || weaver->answered.count))
        begin_round(weaver);
    bool is_still = !thread->event_ns || system_window_shows(&capture->stack);
    VECTOR_EACH(runtime, &process->runtimes.all) {
        const struct compiler *compiler = process_runtime_kind(runtime)->compiler;
        if (compiler && compiler->begin)
            compiler->begin(runtime->state, is_still ? UINT64_MAX : thread->event_ns);
    }
    return process->runtimes.all.count;
}

bool weaver_find_row(struct weaver *weaver, struct rule_query query, struct row_answer *answer)
{
    if (images_get(weaver->images, query.image)->kind != IMAGE_OF_JIT)
        return false;
    VECTOR_EACH(runtime, &weaver->thread->process->runtimes.all) {
        const struct compiler *compiler = process_runtime_kind(runtime)->compiler;
        if (!compiler || !compiler->find_row)
            continue;
        peek_resume(weaver->peek);
        if (compiler->find_row(runtime->state, weaver->peek, query.address, answer)) {
            vector_push(&weaver->answered, query);
            return true;
        }
    }
    return false;
}

uint64_t weaver_find_fp(const struct weaver *weaver, uint64_t sp)
{
    VECTOR_EACH(runtime, &weaver->thread->process->runtimes.all) {
        const struct compiler *compiler = process_runtime_kind(runtime)->compiler;
        if (!compiler || !compiler->find_fp)
            continue;
        peek_resume(weaver->peek);
        uint64_t fp = compiler->find_fp(runtime->state, weaver->peek, sp);
        if (fp)
            return fp;
    }
    return 0;
}

static uint64_t function_start(const struct native_stack *native, size_t at)
{
    const struct turn *turn = native->context;
    const struct walk_frame *frame = &turn->stack->frames[turn->first + at];
    struct binary *binary = images_get(turn->weaver->images, frame->image)->binary;
    return binary ? binary_function_start(binary, frame->link_address) : 0;
}

/* Returns whether any frame is in the runtime's code, or in generated code that may be its. */
static bool list_native_frames(struct turn *turn)
{
    struct weaver *weaver = turn->weaver;
    const struct sampled_stack *stack = turn->stack;
    bool has_compiler = process_runtime_kind(turn->runtime)->compiler, is_involved = false;
    weaver->native.count = 0;
    for (size_t i = turn->first; i < stack->count; i++) {
        const struct frame_place *place = &stack->places[i];
        uint32_t image = stack->frames[i].image;
        struct native_frame frame = {place->pc, place->sp, place->fp, .code = CODE_OTHER};
        frame.end = i + 1 < stack->count ? place[1].sp : 0;
        /* A load bias is even, and a caller's address is one before its return address. */
        frame.is_return = (place->pc ^ stack->frames[i].link_address) % 2;
        frame.has_table_row =
            stack->frames[i].origin == ROW_FROM_TABLE || stack->frames[i].origin == ROW_CORRECTED;
        if (image == turn->runtime->image)
            frame.code = CODE_OF_RUNTIME;
        else if (images_get(weaver->images, image)->kind == IMAGE_OF_JIT)
            frame.code = CODE_GENERATED;
        is_involved |=
            frame.code == CODE_OF_RUNTIME || (frame.code == CODE_GENERATED && has_compiler);
        vector_push(&weaver->native, frame);
    }
    turn->native = (struct native_stack){weaver->native.items,
                                         weaver->native.count,
                                         stack->ending == ENDING_WHOLE,
                                         &weaver->capture->stack,
                                         &weaver->capture->registers,
                                         function_start,
                                         turn};
    return is_involved;
}

static void add_call(struct turn *turn, size_t native_frame, const char *function, const char *file,
                     uint32_t line)
{
    struct weaver *weaver = turn->weaver;
    struct runtime_name name = {process_runtime_kind(turn->runtime)->language, function, file,
                                line};
    vector_push(&weaver->woven, (struct woven_call){turn->first + native_frame, weaver->woven.count,
                                                    runtime_names_add(&weaver->names, name)});
}

static void add_compiled_call(void *turn, size_t native_frame, const struct runtime_frame *frame)
{
    add_call(turn, native_frame, frame->function, frame->file, frame->line);
}

static void claim_generated_code(const struct turn *turn)
{
    const struct weaver *weaver = turn->weaver;
    uint32_t generated = weaver->thread->process->jit_image;
    if (generated)
        images_get(weaver->images, generated)->runs = process_runtime_kind(turn->runtime)->language;
}

static enum ending weave_compiled(struct turn *turn, const struct compiler *compiler)
{
    struct weaver *weaver = turn->weaver;
    void *state = turn->runtime->state;
    size_t sound_count = 0;
    peek_resume(weaver->peek);
    bool is_sound =
        compiler->name_frames(state, weaver->peek, &turn->native,
                              &(struct frame_sink){add_compiled_call, turn}, &sound_count);
    const char *obstacle = compiler->find_obstacle ? compiler->find_obstacle(state) : NULL;
    if (obstacle) {
        image_note_obstacle(images_get(weaver->images, turn->runtime->image),
                            weaver->images->listener, obstacle);
        return ENDING_WHOLE;
    }
    claim_generated_code(turn);
    if (is_sound)
        return ENDING_WHOLE;
    turn->sound_count = MIN(turn->sound_count, MAX(sound_count, 1));
    return compiler->find_ending ? compiler->find_ending(state) : ENDING_RUNTIME_UNSOUND;
}

static struct glimpse_bytes glimpse_still_thread(struct weaver *weaver,
                                                 const struct sampled_stack *stack)
{
    struct thread *thread = weaver->thread;
    struct glimpse_plan plan;
    process_runtimes_plan(&thread->process->runtimes, &plan);
    weaver->glimpser = weaver->glimpser ?: xcalloc(1, sizeof *weaver->glimpser);
    struct glimpsed_thread glimpsed = {
        weaver->images->system->arch,
        thread->process->pid,
        thread->tid,
        &weaver->capture->registers,
        stack->last_sp + (stack->ending ? UNKNOWN_STACK_SIZE : ROOT_FRAME_SIZE),
        {read_process, weaver},
        &thread->hints,
    };
    return glimpser_take(weaver->glimpser, &plan, &glimpsed);
}

/* The first frame from that one on that holds the address; or the count. */
static size_t frame_holding(const struct native_stack *native, size_t at, uint64_t address)
{
    while (at < native->count &&
           !(native->frames[at].sp <= address && address < native->frames[at].end))
        at++;
    return at;
}

/* Of a broken stack, the calls that lie past the break are left out. */
static bool add_groups(struct turn *turn, const struct glimpse_view *view)
{
    const struct glimpsed_call *calls = turn->weaver->calls.items;
    size_t group = 0, at = 0;
    for (size_t last = 0; last < view->call_count; last++) {
        if (!calls[last].anchor)
            continue;
        size_t holder = frame_holding(&turn->native, at, calls[last].anchor);
        for (; group <= last; group++) {
            if (calls[group].is_hidden)
                continue;
            if (holder == turn->native.count || calls[group].text > view->text_size - 2)
                return !turn->native.is_whole;
            const char *function = view->texts + calls[group].text;
            const char *file = function + strlen(function) + 1;
            add_call(turn, at = holder, function, file, calls[group].line);
        }
    }
    return group == view->call_count || view->end == GLIMPSE_TOO_DEEP;
}

static enum ending weave_interpreted(struct turn *turn, const struct runtime *runtime)
{
    struct weaver *weaver = turn->weaver;
    if (runtime->may_generate_code)
        claim_generated_code(turn);
    struct glimpse_bytes *glimpse = &weaver->capture->glimpse;
    if (!glimpse->bytes && system_window_shows(&weaver->capture->stack))
        *glimpse = glimpse_still_thread(weaver, turn->stack);
    struct glimpse_view view;
    if (!glimpse_find_part(*glimpse, runtime->language, turn->runtime->load_bias, &view)) {
        turn->stack->lacks_glimpse = !weaver->capture->is_native_only;
        return turn->stack->lacks_glimpse ? ENDING_NO_GLIMPSE : ENDING_WHOLE;
    }
    weaver->calls.count = 0;
    vector_reserve(&weaver->calls, view.call_count);
    memcpy(weaver->calls.items, view.calls, view.call_count * sizeof *weaver->calls.items);
    size_t woven_count = weaver->woven.count;
    __typeof__(runtime->interpreter->place_calls) place_calls = runtime->interpreter->place_calls;
    if (view.end != GLIMPSE_UNSOUND &&
        (!place_calls || place_calls(turn->runtime->binary->build.layout, &turn->native,
                                     weaver->calls.items, view.call_count)) &&
        add_groups(turn, &view))
        return view.end == GLIMPSE_TOO_DEEP ? ENDING_TOO_DEEP : ENDING_WHOLE;
    weaver->woven.count = woven_count;
    return view.end == GLIMPSE_TOO_DEEP ? ENDING_TOO_DEEP : ENDING_RUNTIME_UNSOUND;
}

static int compare_woven(const void *one, const void *other)
{
    const struct woven_call *a = one, *b = other;
    return COMPARE(a->native_frame, b->native_frame) ?: COMPARE(a->order, b->order);
}

/* A call has the place of the native frame that runs it. */
static void merge(struct weaver *weaver, struct sampled_stack *stack)
{
    if (weaver->thread->process->runtimes.all.count > 1)
        vector_sort(&weaver->woven, compare_woven);
    const struct woven_call *call = weaver->woven.items, *end = call + weaver->woven.count;
    weaver->frames.count = weaver->places.count = 0;
    for (size_t i = 0; i < stack->count; i++) {
        for (; call < end && call->native_frame == i; call++) {
            vector_push(&weaver->frames, (struct walk_frame){call->address, IMAGE_LANGUAGES});
            vector_push(&weaver->places, stack->places[i]);
        }
        vector_push(&weaver->frames, stack->frames[i]);
        vector_push(&weaver->places, stack->places[i]);
    }
    stack->frames = weaver->frames.items;
    stack->places = weaver->places.items;
    stack->count = weaver->frames.count;
}

void weaver_weave(struct weaver *weaver, struct sampled_stack *stack, size_t first)
{
    struct turn turn = {weaver, NULL, stack, first, .sound_count = stack->count - first};
    enum ending ending = ENDING_WHOLE;
    weaver->woven.count = 0;
    VECTOR_EACH(runtime, &weaver->thread->process->runtimes.all) {
        const struct runtime *kind = process_runtime_kind(runtime);
        turn.runtime = runtime;
        if (!list_native_frames(&turn))
            continue;
        enum ending own =
            kind->compiler ? weave_compiled(&turn, kind->compiler) : weave_interpreted(&turn, kind);
        ending = ending ?: own;
    }
    if (first + turn.sound_count < stack->count) {
        stack->count = first + turn.sound_count;
        stack->ending = ending;
        stack->is_cut = stack->would_fit = false;
    }
    stack->ending = stack->ending ?: ending;
    if (weaver->woven.count)
        merge(weaver, stack);
}
