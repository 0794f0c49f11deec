#include "import/formats.h"

void import_warn(struct import *import, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    profile_write_note(import->writer, text);
    import->options->warn(text);
}
