/* SPDX-License-Identifier: MIT */
/* /proc/wisprof_pmu. Only reading it touches the debug registers, which can hang a board whose debug logic is off. */
#pragma once

/* 0, or a negative errno. */
int debug_registers_offer(void);
void debug_registers_withdraw(void);
