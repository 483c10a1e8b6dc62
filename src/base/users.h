/* Who ran this program, through sudo or not. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The number in SUDO_UID or SUDO_GID. False if that is not set, or is no id. */
bool wisp_sudo_id(const char *variable, unsigned long *id);
/* Whether that is root, this user, or the user who ran sudo. Another may have planted what they own. */
bool wisp_is_trusted_user(uid_t user);
