#include "pmu/generic.h"

#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) "", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE(cache, operation, result)                                                         \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct wisp_generic_event events[] = {
    {"cycles", "cpu-cycles cpu_cycles cpu_clk_unhalted unhalted_core_cycles global_power_events ccnt", "cpu_cycles",
     HARDWARE(CPU_CYCLES), "CPU cycles"},
    {"instructions", "inst_retired inst_retired_any_p instr_retired retired_instructions retired_insns",
     "inst_retired insn_executed", HARDWARE(INSTRUCTIONS), "Instructions executed"},
    {"cache-references", "llc_refs", "l1d_cache dcache_access_all dcache_access", HARDWARE(CACHE_REFERENCES),
     "Cache accesses: level 1 data on ARM, last level on x86"},
    {"cache-misses", "llc_misses", "l1d_cache_refill dcache_miss", HARDWARE(CACHE_MISSES),
     "Cache misses: level 1 data on ARM, last level on x86"},
    {"branches", "branch-instructions br_inst_retired retired_branch_instructions retired_branches",
     "br_retired pc_write_retired br_inst_executed", HARDWARE(BRANCH_INSTRUCTIONS),
     "Branches executed; on many ARM cores, only those taken"},
    {"branch-misses", "br_miss_pred_retired br_misp_retired retired_mispredicted_branch_instructions",
     "br_mis_pred br_inst_miss_pred br_inst_mispred", HARDWARE(BRANCH_MISSES), "Branches mispredicted"},
    {"bus-cycles", "", "bus_cycles", HARDWARE(BUS_CYCLES), "Cycles of the bus clock"},
    {"ref-cycles", "unhalted_reference_cycles", "", HARDWARE(REF_CPU_CYCLES), "Cycles at a rate that never changes"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", "stall_frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "Cycles with no instruction to issue"},
    {"stalled-cycles-backend", "idle-cycles-backend", "stall_backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "Cycles in which execution could accept nothing"},
    {"L1-dcache-loads", "", "l1d_cache_rd l1d_cache", CACHE(L1D, READ, ACCESS),
     "L1 data cache reads; on some cores, writes too"},
    {"L1-dcache-load-misses", "", "l1d_cache_refill_rd l1d_cache_refill", CACHE(L1D, READ, MISS),
     "L1 data cache read misses; on some cores, write misses too"},
    {"L1-dcache-stores", "", "l1d_cache_wr", CACHE(L1D, WRITE, ACCESS), "L1 data cache writes"},
    {"L1-dcache-store-misses", "", "l1d_cache_refill_wr", CACHE(L1D, WRITE, MISS), "L1 data cache writes that missed"},
    {"L1-icache-loads", "", "l1i_cache l1i_access", CACHE(L1I, READ, ACCESS), "L1 instruction cache reads"},
    {"L1-icache-load-misses", "", "l1i_cache_refill ifu_ifetch_miss", CACHE(L1I, READ, MISS),
     "L1 instruction cache misses"},
    {"LLC-loads", "", "ll_cache_rd", CACHE(LL, READ, ACCESS), "Last-level cache reads"},
    {"LLC-load-misses", "", "ll_cache_miss_rd", CACHE(LL, READ, MISS), "Last-level cache reads that missed"},
    {"LLC-stores", "", "", CACHE(LL, WRITE, ACCESS), "Last-level cache writes"},
    {"LLC-store-misses", "", "", CACHE(LL, WRITE, MISS), "Last-level cache writes that missed"},
    {"dTLB-loads", "", "l1d_tlb", CACHE(DTLB, READ, ACCESS), "Data TLB look-ups"},
    {"dTLB-load-misses", "", "l1d_tlb_refill dtlb_miss", CACHE(DTLB, READ, MISS), "Data TLB misses"},
    {"iTLB-loads", "", "l1i_tlb", CACHE(ITLB, READ, ACCESS), "Instruction TLB look-ups"},
    {"iTLB-load-misses", "", "l1i_tlb_refill itlb_miss", CACHE(ITLB, READ, MISS), "Instruction TLB misses"},
    {"branch-loads", "", "br_pred", CACHE(BPU, READ, ACCESS), "Look-ups in the branch predictor"},
    {"branch-load-misses", "", "br_mis_pred", CACHE(BPU, READ, MISS), "Wrong answers of the branch predictor"},
    {"cpu-clock", "", SOFTWARE(CPU_CLOCK), "CPU time, by the kernel's timer"},
    {"task-clock", "", SOFTWARE(TASK_CLOCK), "CPU time, by the scheduler's clock"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "Page faults"},
    {"minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory"},
    {"major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for storage"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "Times that a thread left its CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "Times that a thread moved to another CPU"},
    {"alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that the kernel completed"},
    {"emulation-faults", "", SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated"},
};

const struct wisp_generic_event *wisp_generic_event_at(size_t index)
{
    return index < WISP_COUNT_OF(events) ? &events[index] : NULL;
}

const struct wisp_generic_event *wisp_generic_event_named(const char *name)
{
    for (const struct wisp_generic_event *event = events; event < events + WISP_COUNT_OF(events); event++)
        if (wisp_is_same_name(name, event->name) || wisp_names_include(event->aliases, name))
            return event;
    return NULL;
}

const struct wisp_generic_event *wisp_generic_event_of(uint32_t type, uint64_t config)
{
    for (const struct wisp_generic_event *event = events; event < events + WISP_COUNT_OF(events); event++)
        if (event->type == type && event->config == config)
            return event;
    return NULL;
}

bool wisp_generic_event_on_model(const struct wisp_generic_event *generic, const struct wisp_core_model *model,
                                 struct wisp_table_event *own)
{
    struct wisp_name name;
    for (const char *names = generic->own; wisp_take_name(&names, &name);)
        if (wisp_model_find_event(model, name.text, own))
            return true;
    return false;
}
