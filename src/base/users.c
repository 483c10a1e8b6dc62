#include "base/users.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

bool wisp_sudo_id(const char *variable, unsigned long *id)
{
    const char *text = getenv(variable);
    char *end = NULL;
    *id = text ? strtoul(text, &end, 10) : 0;
    return text && end != text && *end == '\0' && *id < UINT32_MAX;
}

bool wisp_is_trusted_user(uid_t user)
{
    unsigned long sudo_user = 0;
    return user == 0 || user == geteuid() || (wisp_sudo_id("SUDO_UID", &sudo_user) && user == sudo_user);
}
