#include "runtime/perl/names.h"

#include "base/macros.h"
#include "runtime/perl/layout.h"
#include "runtime/reader/frame_text.h"

static bool has_type(struct peek *peek, uint64_t value, uint8_t type)
{
    return peek_u8(peek, value + PERL_SV_FLAGS) == type;
}

/* A name is kept in Latin-1 if it can be. Its flags follow its zero. */
static void add_key(struct peek *peek, uint64_t key, char *text)
{
    if (!key) {
        frame_text_add(text, "__ANON__");
        return;
    }
    struct remote_text name = {key + PERL_HEK_KEY, peek_u32(peek, key + PERL_HEK_LEN)};
    bool is_utf8 = peek_u8(peek, name.address + name.size + 1) & PERL_HEK_UTF8;
    for (size_t i = 0; i < MIN(name.size, RUNTIME_TEXT_SIZE); i++) {
        uint8_t byte = peek_u8(peek, name.address + i);
        uint8_t same[] = {byte, 0}, widened[] = {0xc0 | byte >> 6, 0x80 | (byte & 0x3f), 0};
        frame_text_add(text, (const char *)(is_utf8 || byte < 0x80 ? same : widened));
    }
}

/* 0 if the package has been deleted. */
static uint64_t package_key(const struct glimpse *glimpse, uint64_t stash)
{
    const struct perl_version *version = ((const struct perl_layout *)glimpse->layout)->version;
    struct peek *peek = glimpse->peek;
    if (!stash || !has_type(peek, stash, PERL_SVT_PVHV) ||
        !(peek_u32(peek, stash + PERL_SV_FLAGS) & PERL_SVF_OOK))
        return 0;
    uint64_t body = peek_u64(peek, stash), aux = body + version->hv_aux;
    if (!version->hv_aux)
        aux = peek_u64(peek, stash + PERL_SV_POINTER) +
              (peek_u64(peek, body + PERL_HV_MAX) + 1) * ARCH_WORD_SIZE;
    uint64_t names = peek_u64(peek, aux);
    return names && peek_i32(peek, aux + PERL_AUX_NAME_COUNT) ? peek_u64(peek, names) : names;
}

static bool name_sub(const struct glimpse *glimpse, uint64_t body, char *text)
{
    struct peek *peek = glimpse->peek;
    uint32_t flags = peek_u32(peek, body + PERL_CV_FLAGS);
    uint64_t name = peek_u64(peek, body + PERL_CV_GV), stash = peek_u64(peek, body + PERL_CV_STASH);
    if (name && !(flags & PERL_CVF_NAMED)) {
        if (!has_type(peek, name, PERL_SVT_PVGV))
            return false;
        uint64_t glob = peek_u64(peek, name);
        name = peek_u64(peek, glob + PERL_GV_NAME);
        stash = peek_u64(peek, glob + PERL_GV_STASH);
    }
    if (!(flags & PERL_CVF_LEXICAL)) {
        add_key(peek, package_key(glimpse, stash), text);
        frame_text_add(text, "::");
    }
    add_key(peek, name, text);
    return true;
}

static bool name_required_file(struct peek *peek, uint64_t name, char *text)
{
    struct remote_text path = {peek_u64(peek, name + PERL_SV_POINTER),
                               peek_u64(peek, peek_u64(peek, name) + PERL_PV_CUR)};
    frame_text_add(text, "require ");
    frame_text_add_remote(text, peek, path);
    return peek_u32(peek, name + PERL_SV_FLAGS) & PERL_SVF_POK;
}

bool perl_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                   struct runtime_frame *frame)
{
    struct peek *peek = glimpse->peek;
    uint64_t file = 0;
    bool is_sound = true;
    if (call->function == PERL_MAIN || call->function == PERL_EVAL) {
        frame_text_add(frame->function, call->function == PERL_MAIN ? "(main)" : "(eval)");
    } else if (call->function && has_type(peek, call->function, PERL_SVT_PVCV)) {
        uint64_t body = peek_u64(peek, call->function);
        is_sound = name_sub(glimpse, body, frame->function);
        file = peek_u64(peek, body + PERL_CV_FILE);
    } else if (call->function) {
        is_sound = name_required_file(peek, call->function, frame->function);
    }
    if (call->position) {
        file = peek_u64(peek, call->position + PERL_COP_FILE);
        frame->line = peek_u32(peek, call->position + PERL_COP_LINE);
    }
    return is_sound && (!file || peek_text(peek, file, frame->file, sizeof frame->file));
}
