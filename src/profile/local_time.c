#include "profile/local_time.h"

bool wisp_local_time(time_t seconds, struct tm *parts)
{
    return localtime_r(&seconds, parts);
}
