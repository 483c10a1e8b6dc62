/* x86-64 code nearly always has tables. This file knows the few places that have none, and frame pointers. */
#include "unwind/arch.h"

enum {
    RBP = 6,
    RSP = 7,
    WORD = 8
};

enum {
    CALL_RELATIVE = 0xe8,
    CALL_RELATIVE_SIZE = 5,
    GROUP_FIVE = 0xff, /* the next byte's middle bits choose among inc, dec, call, jmp and push */
    GROUP_FIVE_CALL = 2,
    LONGEST_INDIRECT_CALL = 7,
    /* How far from a place to look for the instruction that tells what it is. */
    NEARBY = 32,
};

#define SYSCALL "\x0f\x05"
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define PUSH_RBP "\x55"
#define LENGTH(literal) (sizeof(literal) - 1)

/* The length of an instruction of one opcode byte and an operand, from its ModRM and SIB bytes. */
static unsigned length_with_operand(unsigned modrm, unsigned sib)
{
    enum {
        REGISTER_MODE = 3,
        HAS_SIB = 4,
        NO_BASE = 5
    };
    static const unsigned displacement_of_mode[] = {0, 1, 4, 0};
    unsigned mode = modrm >> 6;
    bool has_sib = mode != REGISTER_MODE && (modrm & 7) == HAS_SIB;
    bool has_no_base = mode == 0 && ((has_sib ? sib : modrm) & 7) == NO_BASE;
    return 2 + has_sib + (has_no_base ? 4 : displacement_of_mode[mode]);
}

static bool follows_call(struct wisp_code *code, struct wisp_site site)
{
    if (wisp_code_fetch(code, site.address - CALL_RELATIVE_SIZE, 1) == CALL_RELATIVE)
        return true;
    for (unsigned length = 2; length <= LONGEST_INDIRECT_CALL; length++) {
        uint64_t start = site.address - length;
        unsigned modrm = (unsigned)wisp_code_fetch(code, start + 1, 1);
        if (wisp_code_fetch(code, start, 1) == GROUP_FIVE && (modrm >> 3 & 7) == GROUP_FIVE_CALL &&
            length_with_operand(modrm, (unsigned)wisp_code_fetch(code, start + 2, 1)) == length)
            return true;
    }
    return false;
}

static bool signal_rule(struct wisp_code *code, struct wisp_site site, struct wisp_answer *answer)
{
#define MOV_RT_SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00"
    /* The kernel's sigcontext, by DWARF number. */
    static const uint8_t saved_in_order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, RBP, 3, 1, 0, 2};
    enum {
        FIRST_SAVED = 40,
        SAVED_RSP = 160,
        SAVED_RIP = 168
    };
    const uint64_t places[] = {0, LENGTH(MOV_RT_SIGRETURN), LENGTH(MOV_RT_SIGRETURN SYSCALL)};

    for (size_t i = 0; i < (site.flags & WISP_FRAME_RETURN ? 1 : WISP_COUNT_OF(places)); i++) {
        if (!WISP_CODE_IS(code, site.address - places[i], MOV_RT_SIGRETURN SYSCALL))
            continue;
        wisp_rule_start(&answer->rule, wisp_saved_at(RSP, SAVED_RSP), wisp_saved_at(RSP, SAVED_RIP));
        for (unsigned n = 0; n < sizeof(saved_in_order); n++)
            wisp_rule_add(&answer->rule, saved_in_order[n], wisp_saved_at(RSP, (int32_t)(FIRST_SAVED + n * WORD)));
        answer->function_start = site.address - places[i];
        return true;
    }
    return false;
}

/* glibc's clone and clone3 end their table before the call: syscall; test rax, rax; jl; jz; ret. musl's is alike. */
static bool follows_clone(struct wisp_code *code, struct wisp_site site)
{
    enum {
        TEST_AND_JUMPS = 7
    };
    for (uint64_t after = site.address; after + TEST_AND_JUMPS >= site.address && after > 0; after--) {
        if (WISP_CODE_IS(code, after - LENGTH(SYSCALL), SYSCALL "\x48\x85\xc0\x7c") &&
            wisp_code_fetch(code, after + 5, 1) == 0x74 && wisp_code_fetch(code, after + 7, 1) == 0xc3)
            return true;
        if (WISP_CODE_IS(code, after - LENGTH(SYSCALL), SYSCALL "\x85\xc0\x75") &&
            WISP_CODE_IS(code, after + 4, "\x31\xed"))
            return true;
    }
    return false;
}

/* A thread's first function is called by code that then makes the exit system call. */
static bool leads_to_thread_exit(struct wisp_code *code, uint64_t address)
{
    enum {
        ARGUMENT_SETUP = 8
    };
    for (uint64_t at = address; at <= address + ARGUMENT_SETUP; at++)
        if (WISP_CODE_IS(code, at, "\xb0\x3c" SYSCALL) || WISP_CODE_IS(code, at, "\xb8\x3c\x00\x00\x00" SYSCALL))
            return true;
    return false;
}

static bool is_mov_rsp_to_rbp(struct wisp_code *code, uint64_t address)
{
    return WISP_CODE_IS(code, address, "\x48\x89\xe5") || WISP_CODE_IS(code, address, "\x48\x8b\xec");
}

static uint64_t skip_endbr(struct wisp_code *code, uint64_t address)
{
    return WISP_CODE_IS(code, address, ENDBR64) ? address + LENGTH(ENDBR64) : address;
}

static void return_address_above(struct wisp_rule *rule, int32_t pushed)
{
    wisp_rule_start(rule, wisp_value_of(RSP, pushed + WORD), wisp_saved_at(WISP_BASE_CFA, -WORD));
}

/* Where a function has no frame yet, or none any more. */
static bool rule_outside_frame(struct wisp_code *code, uint64_t address, struct wisp_rule *rule)
{
    uint64_t first = skip_endbr(code, address);
    bool at_start = WISP_CODE_IS(code, first, PUSH_RBP) && is_mov_rsp_to_rbp(code, first + LENGTH(PUSH_RBP));
    bool at_return = WISP_CODE_IS(code, address, "\xc3") || WISP_CODE_IS(code, address, "\xc2");
    bool at_stub_jump = WISP_CODE_IS(code, first, "\xff\x25") || WISP_CODE_IS(code, first, "\xf2\xff\x25");
    if (at_start || at_return || at_stub_jump)
        return_address_above(rule, 0);
    else if (is_mov_rsp_to_rbp(code, address) && WISP_CODE_IS(code, address - LENGTH(PUSH_RBP), PUSH_RBP))
        return_address_above(rule, WORD);
    else
        return false;
    return true;
}

static void rule_for_generated(struct wisp_code *code, struct wisp_site site, struct wisp_rule *rule)
{
    if (!(site.flags & WISP_FRAME_RETURN) && rule_outside_frame(code, site.address, rule))
        return;
    wisp_rule_start(rule, wisp_value_of(RBP, 2 * WORD), wisp_saved_at(WISP_BASE_CFA, -WORD));
    wisp_rule_add(rule, RBP, wisp_saved_at(WISP_BASE_CFA, -2 * WORD));
    rule->flags = WISP_RULE_FRAME_POINTER;
}

static void rule_from_code(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_answer *answer)
{
    struct wisp_code *code = analysis->layout.code;
    if ((site.flags & WISP_FRAME_RETURN) && leads_to_thread_exit(code, site.address))
        answer->rule.kind = WISP_RULE_ROOT;
    else if (!(site.flags & WISP_FRAME_RETURN) && follows_clone(code, site))
        return_address_above(&answer->rule, 0);
    else
        rule_for_generated(code, site, &answer->rule);
}

static uint64_t direct_callee(struct wisp_code *code, struct wisp_site site)
{
    if (wisp_code_fetch(code, site.address - CALL_RELATIVE_SIZE, 1) != CALL_RELATIVE)
        return 0;
    uint64_t distance = wisp_code_fetch(code, site.address - sizeof(int32_t), sizeof(int32_t));
    return site.address + (uint64_t)wisp_sign_extend(distance, 32);
}

static bool sets_frame_pointer(struct wisp_code *code, uint64_t function)
{
    for (uint64_t at = function; at < function + NEARBY; at++)
        if (is_mov_rsp_to_rbp(code, at))
            return true;
    return false;
}

const struct wisp_unwind_arch wisp_unwind_x86_64 = {
    .arch = &wisp_arch_x86_64,
    .follows_call = follows_call,
    .signal_rule = signal_rule,
    .follows_clone = follows_clone,
    .rule_from_code = rule_from_code,
    .rule_for_generated = rule_for_generated,
    .direct_callee = direct_callee,
    .sets_frame_pointer = sets_frame_pointer,
    .frame_pointer_gives_sp = true,
};
