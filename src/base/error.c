#include "base/error.h"

#include <stdarg.h>
#include <string.h>

WISP_PRINTF(2, 0) static void set_message(struct wisp_error *error, const char *format, va_list arguments)
{
    memset(error, 0, sizeof(*error));
    vsnprintf(error->finding.message, sizeof(error->finding.message), format, arguments);
}

bool wisp_fail(struct wisp_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(error, format, arguments);
    va_end(arguments);
    return false;
}

bool wisp_fail_errno(struct wisp_error *error, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    set_message(error, format, arguments);
    va_end(arguments);

    char *message = error->finding.message;
    size_t used = strlen(message);
    snprintf(message + used, sizeof(error->finding.message) - used, ": %s", strerror(cause));
    errno = cause;
    return false;
}

bool wisp_fail_memory(struct wisp_error *error)
{
    return wisp_fail(error, "out of memory");
}
