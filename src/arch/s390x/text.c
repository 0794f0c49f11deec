#include "arch/capstone.h"
#include "arch/s390x/decoder.h"
#include "arch/s390x/fields.h"
#include "base/memory.h"

static char *raw_text(const uint8_t *bytes, size_t size)
{
    char *text = xformat(".short 0x%02x%02x", bytes[0], bytes[1]);
    for (size_t i = 2; i < size; i += 2) {
        AUTO_FREE char *start = text;
        text = xformat("%s, 0x%02x%02x", start, bytes[i], bytes[i + 1]);
    }
    return text;
}

char *s390x_text(const uint8_t *bytes, size_t size, uint64_t address,
                 const struct operand_namer *namer)
{
    size_t length = s390x_size(bytes[0]);
    if (length > size)
        return NULL;
    struct s390x_fields fields = s390x_cut_fields(bytes);
    char *text = capstone_text(CAPSTONE_S390X, bytes, length, address);
    if (!text || !s390x_is_relative(&fields))
        return text ?: raw_text(bytes, length);
    enum s390x_action action = fields.form.action;
    struct operand operand = {address + 2, address + s390x_distance(&fields), true,
                              action >= S390X_BRANCH && action != S390X_EXECUTE};
    return capstone_name_last_operand(text, namer->name(namer->context, &operand));
}
