#include "binary/debug/listener.h"

#include "base/memory.h"

void namer_note(const struct namer_listener *listener, const char *format, ...)
{
    if (!listener || !listener->note)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    listener->note(listener->context, text);
}
