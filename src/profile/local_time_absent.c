#include "profile/local_time.h"

bool wisp_local_time(time_t seconds, struct tm *parts)
{
    return gmtime_r(&seconds, parts);
}
