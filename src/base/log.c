#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void log_line(int priority, const char *format, ...) {
        char text[1024];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(text, sizeof(text), format, arguments);
        va_end(arguments);
        text_sanitize(text);

        if (getenv("JOURNAL_STREAM") && !isatty(STDERR_FILENO))
                fprintf(stderr, "<%d>%s\n", priority, text);
        else
                fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}
