#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "host/host.h"

int notice_set(Notice *notice, int code, const char *fix, const char *cause_format, ...) {
        va_list arguments;

        if (!notice)
                return code;

        va_start(arguments, cause_format);
        vsnprintf(notice->cause, sizeof(notice->cause), cause_format, arguments);
        va_end(arguments);
        text_sanitize(notice->cause);
        TEXT_SET(notice->fix, "%s", fix);
        return code;
}
