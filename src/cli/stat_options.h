/* The command line of `stat`. */
#pragma once

#include "cli/options.h"
#include "stat/session.h"

extern const struct wisp_syntax wisp_stat_syntax;

/* `options` is zeroed. It prints the help or the error itself. */
enum wisp_parse_result wisp_parse_stat_options(char *const *arguments, struct wisp_stat_options *options);
