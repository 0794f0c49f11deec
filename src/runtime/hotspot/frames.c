#include "runtime/hotspot/frames.h"

#include "runtime/hotspot/scan.h"

enum { LARGEST_ADAPTER = 64 << 10 };

struct scanned {
    const struct frame_question *question;
    struct frame_rules whole; /* in a frame of the blob's size */
};

static bool has_record(const struct frame_question *question, uint64_t address)
{
    return question->blob->kind == BLOB_METHOD &&
           blob_find_scope(question->layout, question->peek, question->blob, address, true);
}

static bool follows_call(const struct frame_question *question)
{
    uint8_t code[ARCH_CODE_CONTEXT];
    peek_bytes(question->peek, question->address.link_address - sizeof code, code, sizeof code);
    return question->machine->arch->ends_with_call(code, sizeof code);
}

/* Around a call without a record, the code may have pushed registers. A jump through memory is a
 * switch. Any other comes before the frame is made, or after it is dropped. */
static const struct frame_rules *rules_in_method(const void *context,
                                                 const struct crossing *crossing)
{
    const struct scanned *scanned = context;
    const struct frame_question *question = scanned->question;
    if (crossing->kind == CROSS_CALL)
        return has_record(question, crossing->next) ? &scanned->whole : NULL;
    return crossing->kind == CROSS_BY_MEMORY && question->blob->kind == BLOB_METHOD
               ? &scanned->whole
               : &question->machine->called;
}

/* The first of the adapters leads to compiled code, and ends with the blob's first such jump. */
static bool ends_first_adapter(const struct frame_question *question, uint64_t end)
{
    uint64_t at = question->blob->code;
    struct decoded decoded;
    while (at < end && end - at < LARGEST_ADAPTER &&
           jvm_scan_decode(question->machine->arch, question->peek, at, &decoded)) {
        at += decoded.instruction.size;
        if (decoded.instruction.control == CONTROL_JUMP && decoded.instruction.is_indirect)
            return at == end;
    }
    return false;
}

static const struct frame_rules *rules_in_adapter(const void *context,
                                                  const struct crossing *crossing)
{
    const struct frame_question *question = ((const struct scanned *)context)->question;
    if (crossing->kind == CROSS_CALL)
        return NULL;
    bool is_plain =
        crossing->kind == CROSS_DIRECT ||
        (question->blob->kind == BLOB_ADAPTERS && ends_first_adapter(question, crossing->next));
    return is_plain ? &question->machine->called : &question->machine->adapted;
}

/* A stub jumps on to the method that was called, unless it has popped the return address to pass it
 * to an exception handler. One that calls into HotSpot may keep its frame for a jump to another. */
static const struct frame_rules *rules_in_stub(const void *context, const struct crossing *crossing)
{
    const struct scanned *scanned = context;
    const struct blob *blob = scanned->question->blob;
    const struct jvm_machine *machine = scanned->question->machine;
    const struct term *registers = crossing->state->registers;
    if (crossing->kind == CROSS_CALL)
        return blob->can_be_walked && blob->kind != BLOB_DEOPTIMIZER ? &scanned->whole : NULL;
    if (blob->kind == BLOB_THROWER)
        return &machine->popped;
    if (crossing->kind == CROSS_DIRECT && blob->can_be_walked)
        return NULL;
    struct term slot = term_place(registers[machine->throw_pc_register]);
    bool has_popped = !arch_has_link_register(machine->arch) &&
                      term_equal(term_add(slot, ARCH_WORD_SIZE), registers[machine->arch->sp]);
    return has_popped ? &machine->thrown : &machine->called;
}

static enum scan_verdict scan_blob(const struct scanned *scanned, struct frame_rules *rules)
{
    const struct frame_question *question = scanned->question;
    const struct blob *blob = question->blob;
    struct jvm_scan scan = {question->machine, question->peek, blob->code,
                            blob->code_end,    rules_in_stub,  scanned};
    if (blob->identity.is_nmethod) {
        scan.rules_at = rules_in_method;
        scan.end = blob->stubs;
    } else if (blob->kind == BLOB_ADAPTERS || blob->kind == BLOB_HANDLE_ADAPTERS) {
        scan.rules_at = rules_in_adapter;
    }
    return jvm_scan_from(&scan, question->address, rules);
}

/* Whether HotSpot itself would take the frame to have the blob's size. */
static bool is_described(const struct frame_question *question)
{
    const struct blob *blob = question->blob;
    uint64_t pc = question->address.link_address;
    if (!blob->frame_size)
        return false;
    if (blob->kind == BLOB_METHOD)
        return pc >= blob->handlers || (question->address.is_return && has_record(question, pc));
    return question->address.is_return &&
           (blob->can_be_walked || blob->kind == BLOB_NATIVE_METHOD) && follows_call(question);
}

enum frame_source jvm_frame_find_rules(const struct frame_question *question,
                                       struct frame_rules *rules)
{
    const struct blob *blob = question->blob;
    struct code_address address = question->address;
    struct scanned scanned = {question,
                              jvm_machine_sized_frame(question->machine, blob->frame_size)};
    *rules = scanned.whole;
    if (is_described(question) || jvm_frame_is_deoptimized(blob, address))
        return FRAME_DESCRIBED;
    if (address.is_return && !follows_call(question))
        return FRAME_NOT_CALLED;
    if (blob->identity.is_nmethod && code_address_inside(address) >= blob->stubs) {
        *rules = question->machine->called;
        return FRAME_DESCRIBED;
    }
    enum scan_verdict verdict = scan_blob(&scanned, rules);
    bool is_in_body = blob->identity.is_nmethod && blob->frame_size && blob->body >= blob->code &&
                      address.link_address >= blob->body;
    return verdict == SCAN_DECIDED || (verdict == SCAN_STEADY && is_in_body) ? FRAME_SCANNED
                                                                             : FRAME_UNKNOWN;
}
