#include "unwind/rules.h"

#include "unwind/cfi.h"
#include "unwind/straight_run.h"

/* Start-up code has no caller, and often no table to say so. */
#define ENTRY_CODE_SIZE 80
/* Beyond this many addresses the cache starts afresh, so that memory stays flat. */
#define MAX_SITES (sizeof(void *) == 4 ? 48 * 1024 : 384 * 1024)

/* So do the pages read from the file, which rules do not point into. */
#define MAX_LOADED_SIZE (sizeof(void *) == 4 ? 2 * WISP_MIB : 8 * WISP_MIB)

enum {
    CALLEE_NOT_CHECKED,
    CALLEE_FRAMED,
    CALLEE_OTHER
};

struct wisp_rules *wisp_rules_new(struct wisp_elf *binary, struct wisp_elf *debug)
{
    const struct wisp_unwind_arch *arch = wisp_unwind_arch_of(binary->arch);
    struct wisp_rules *rules = arch ? calloc(1, sizeof(*rules)) : NULL;
    if (!rules)
        return NULL;
    rules->arch = arch;
    rules->pages.file = &binary->file;
    rules->code = (struct wisp_code){.elf = binary, .pages = arch->analyses_code ? &rules->pages : NULL};
    rules->analysis.layout.code = &rules->code;
    wisp_cfi_open_eh_frame(&rules->eh_frame, binary, &rules->pages);
    wisp_cfi_open_debug_frame(&rules->debug_frame, wisp_elf_section_named(binary, ".debug_frame") ? binary : debug);
    return rules;
}

void wisp_rules_free(struct wisp_rules *rules)
{
    if (!rules)
        return;
    wisp_cfi_close(&rules->eh_frame);
    wisp_cfi_close(&rules->debug_frame);
    wisp_analysis_free(&rules->analysis);
    wisp_pages_free(&rules->pages);
    wisp_map_free(&rules->index);
    WISP_FREE_VECTOR(&rules->sites);
    wisp_interner_free(&rules->distinct_rules);
    wisp_interner_free(&rules->expressions);
    free(rules);
}

static bool find_entry(struct wisp_rules *rules, uint64_t address, struct wisp_cfi_entry *entry)
{
    return wisp_cfi_find(&rules->eh_frame, address, entry) || wisp_cfi_find(&rules->debug_frame, address, entry);
}

static bool is_entry_code(const struct wisp_rules *rules, uint64_t address, uint64_t size)
{
    const struct wisp_elf *elf = rules->code.elf;
    return wisp_elf_is_program(elf) && address - (elf->entry & elf->arch->code_mask) < size;
}

/* False if no table covers the site. */
static bool derive_from_tables(struct wisp_rules *rules, struct wisp_site site, struct wisp_cfi_entry *entry,
                               struct wisp_answer *answer)
{
    uint64_t address = wisp_lookup_offset(site.address, site.flags);
    if (!find_entry(rules, address, entry))
        return false;
    answer->function_start = entry->start;
    if (is_entry_code(rules, entry->start, 1))
        answer->rule.kind = WISP_RULE_ROOT;
    else if (!wisp_cfi_rule(rules->arch->arch, entry, address, &rules->expressions, &answer->rule))
        answer->rule = (struct wisp_rule){.kind = WISP_RULE_NONE};
    return true;
}

static bool step_by_entry(struct wisp_rules *rules, const struct wisp_cfi_entry *entry, uint64_t address,
                          struct wisp_rule *rule)
{
    return address - entry->start < entry->size &&
           wisp_cfi_rule(rules->arch->arch, entry, address, &rules->expressions, rule) &&
           rule->kind == WISP_RULE_STEP && !rule->flags;
}

/* Before a tail call. The first row of the function that is called is right in any table. */
static bool rule_at_callee(struct wisp_rules *rules, const struct wisp_straight_run *run,
                           const struct wisp_cfi_entry *own, struct wisp_rule *rule)
{
    uint64_t target = run->goes_to & rules->arch->arch->code_mask;
    struct wisp_cfi_entry callee;
    return target && target - own->start >= own->size && find_entry(rules, target, &callee) && callee.start == target &&
           step_by_entry(rules, &callee, target, rule) && rule->return_address.kind == WISP_PLACE_VALUE;
}

/*
 * Inside a prologue, whose steps clang describes only after the last. A register that is saved after the frame pointer
 * is set can come out wrong, but compiled code finds no frame through those.
 */
static bool rule_after_prologue(struct wisp_rules *rules, const struct wisp_straight_run *run,
                                const struct wisp_cfi_entry *own, struct wisp_place cfa, struct wisp_rule *rule)
{
    return !run->has_popped && step_by_entry(rules, own, run->end.address & rules->arch->arch->code_mask, rule) &&
           (rule->cfa.base != cfa.base || rule->cfa.offset > cfa.offset);
}

/* A table for ARM or arm64 can be relied on only at calls. Near a change of the frame, the code knows better. */
static void mend_table_rule(struct wisp_rules *rules, struct wisp_site site, const struct wisp_cfi_entry *entry,
                            struct wisp_rule *rule)
{
    struct wisp_rule mended;
    if (wisp_analyse_epilogue(&rules->analysis, site, &mended)) {
        *rule = mended;
    } else if (site.address <= WISP_HIGHEST_ANALYSED) {
        struct wisp_straight_run run;
        wisp_run_straight(&rules->code, wisp_analysed_address(site), &run);
        if ((rule_at_callee(rules, &run, entry, &mended) ||
             rule_after_prologue(rules, &run, entry, rule->cfa, &mended)) &&
            wisp_machine_carry_back(&run.end.machine, &mended))
            *rule = mended;
    }
}

static void derive_from_code(struct wisp_rules *rules, struct wisp_site site, struct wisp_answer *answer)
{
    if (is_entry_code(rules, wisp_lookup_offset(site.address, site.flags), ENTRY_CODE_SIZE)) {
        answer->function_start = rules->code.elf->entry & rules->arch->arch->code_mask;
        answer->rule.kind = WISP_RULE_ROOT;
    } else {
        rules->arch->rule_from_code(&rules->analysis, site, answer);
    }
}

static void derive_at(struct wisp_rules *rules, struct wisp_site site, struct wisp_answer *answer)
{
    const struct wisp_unwind_arch *arch = rules->arch;
    struct wisp_rule *rule = &answer->rule;
    bool is_return = site.flags & WISP_FRAME_RETURN;
    struct wisp_cfi_entry entry;
    bool has_table = derive_from_tables(rules, site, &entry, answer);
    /* Most new addresses are sampled ones in ordinary functions, where the code itself need not be read. */
    if (has_table && !is_return && !(rule->flags & WISP_RULE_SIGNAL) && !arch->analyses_code)
        return;
    if (arch->signal_rule(&rules->code, site, answer)) {
        rule->flags |= WISP_RULE_SIGNAL;
    } else if (is_return && !(rule->flags & WISP_RULE_SIGNAL) && !arch->follows_call(&rules->code, site)) {
        *rule = (struct wisp_rule){.kind = WISP_RULE_NOT_A_RETURN};
    } else {
        if (!has_table)
            derive_from_code(rules, site, answer);
        else if (!is_return && rule->kind == WISP_RULE_STEP && !rule->flags)
            mend_table_rule(rules, site, &entry, rule);
        if (!is_return && arch->follows_clone(&rules->code, site))
            rule->flags |= WISP_RULE_NEW_THREAD;
    }
}

static void derive(struct wisp_rules *rules, uint64_t offset, struct wisp_site *site, struct wisp_answer *answer)
{
    const struct wisp_unwind_arch *arch = rules->arch;
    struct wisp_rule *rule = &answer->rule;
    bool is_return = site->flags & WISP_FRAME_RETURN;
    uint64_t lookup = wisp_lookup_offset(offset, site->flags);
    if (!wisp_elf_code_address(rules->code.elf, lookup, &site->address)) {
        rule->kind = is_return ? WISP_RULE_NOT_A_RETURN : WISP_RULE_NONE;
        return;
    }
    site->address += offset - lookup;

    bool was_in_kernel = site->flags & WISP_SITE_IN_KERNEL;
    site->flags &= ~(unsigned)WISP_SITE_IN_KERNEL;
    uint64_t sampled_address = site->address;
    if (!is_return && arch->settle_site)
        arch->settle_site(&rules->analysis, site, was_in_kernel);
    derive_at(rules, *site, answer);
    site->address = sampled_address;
}

static bool is_saved_near_cfa(const struct wisp_place *place)
{
    return place->kind == WISP_PLACE_SAVED && place->base == WISP_BASE_CFA;
}

static bool is_plain(const struct wisp_rule *rule, const struct wisp_arch *arch)
{
    for (unsigned i = 0; i < rule->count; i++)
        if (!is_saved_near_cfa(&rule->registers[i]) || rule->registers[i].target == arch->sp)
            return false;
    return rule->kind == WISP_RULE_STEP && !rule->flags && rule->cfa.kind == WISP_PLACE_VALUE &&
           rule->cfa.base < WISP_MAX_REGISTERS && is_saved_near_cfa(&rule->return_address);
}

struct wisp_known_site *wisp_rules_derive(struct wisp_rules *rules, uint64_t offset, unsigned frame_flags)
{
    struct wisp_site site = {.flags = frame_flags};
    struct wisp_answer answer = {.function_start = WISP_UNKNOWN_START};
    if (rules->pages.loaded_size > MAX_LOADED_SIZE) {
        wisp_pages_free(&rules->pages);
        rules->code.window = (struct wisp_bytes){0};
    }
    derive(rules, offset, &site, &answer);
    /* A file that changed gave no bytes to go by, and what follows from none is not to be used. */
    if (rules->code.elf->file.changed)
        answer = (struct wisp_answer){.function_start = WISP_UNKNOWN_START};

    if (rules->sites.count >= MAX_SITES) {
        wisp_map_free(&rules->index);
        rules->sites.count = 0;
    }
    answer.rule.is_plain = is_plain(&answer.rule, rules->arch->arch);
    for (unsigned i = 0; i < answer.rule.count; i++)
        answer.rule.saved |= 1U << answer.rule.registers[i].target;
    /* Most rules are alike, so each is kept once, and only as far as it is filled. */
    uint32_t number = wisp_intern(&rules->distinct_rules, &answer.rule, wisp_rule_size(&answer.rule));
    if (!number)
        return NULL;
    struct wisp_known_site known = {
        .rule = (const void *)wisp_interned(&rules->distinct_rules, number).data,
        .is_thumb = site.flags & WISP_FRAME_THUMB,
        .into_function = answer.function_start > site.address
                             ? WISP_UNKNOWN_DISTANCE
                             : (uint32_t)WISP_MIN(site.address - answer.function_start, WISP_UNKNOWN_DISTANCE),
    };
    if (!WISP_PUSH(&rules->sites, known) ||
        !wisp_map_put(&rules->index, offset, frame_flags, (uint32_t)rules->sites.count))
        return NULL;
    return &rules->sites.items[rules->sites.count - 1];
}

bool wisp_rules_calls_framed_function(struct wisp_rules *rules, uint64_t offset, unsigned frame_flags)
{
    struct wisp_known_site *known = wisp_rules_at(rules, offset, frame_flags);
    if (known && known->callee == CALLEE_NOT_CHECKED) {
        struct wisp_site site = {.flags = frame_flags};
        struct wisp_cfi_entry entry;
        uint64_t callee = 0;
        if (wisp_elf_code_address(rules->code.elf, offset, &site.address))
            callee = rules->arch->direct_callee(&rules->code, site);
        bool is_framed = callee && rules->arch->sets_frame_pointer &&
                         rules->arch->sets_frame_pointer(&rules->code, callee) && find_entry(rules, callee, &entry);
        known->callee = is_framed ? CALLEE_FRAMED : CALLEE_OTHER;
    }
    return known && known->callee == CALLEE_FRAMED;
}
