/* Runs a DWARF call frame program up to an address, which gives the rule there. */
#pragma once

#include "base/interner.h"
#include "unwind/cfi_table.h"
#include "unwind/rule.h"

/* The rule refers to its DWARF expressions by their numbers in `expressions`. False if the program is broken. */
bool wisp_cfi_rule(const struct wisp_arch *arch, const struct wisp_cfi_entry *entry, uint64_t address,
                   struct wisp_interner *expressions, struct wisp_rule *rule);
