/* 32-bit ARM: calls, signal frames, thread starts and the kernel's helper page; and which of its methods goes first. */
#include "image/plt.h"
#include "unwind/arch.h"

#include "unwind/decode_thumb.h"
#include "unwind/exidx.h"

enum {
    FP = 11,
    SP = WISP_ARM_SP,
    LR = WISP_ARM_LR,
    WORD = 4,
    NUMBER_REGISTER = 7
};
enum {
    SYSCALL_EXIT = 1,
    SYSCALL_SIGRETURN = 119,
    SYSCALL_CLONE = 120,
    SYSCALL_RT_SIGRETURN = 173
};

/* User code in the kernel's page of exception vectors. Before Linux 3.11 signal handlers return there too. */
#define VECTORS_SIGRETURN 0xffff0500U
#define VECTORS_RT_SIGRETURN 0xffff050cU
#define VECTORS_RESTART 0xffff0518U
#define VECTORS_CMPXCHG64 0xffff0f60U
#define VECTORS_LEAF_HELPERS 0xffff0fa0U
#define VECTORS_END 0xffff1000U

static uint32_t address_of(struct wisp_site site)
{
    return (uint32_t)site.address | (site.flags & WISP_FRAME_THUMB ? 1 : 0);
}

/* False if no call ends at the return address. */
static bool decode_call(struct wisp_code *code, struct wisp_site site, struct wisp_instruction *call)
{
    uint32_t address = address_of(site);
    for (uint32_t size = WORD; size >= (address & 1 ? 2 : WORD); size -= 2) {
        wisp_decode_instruction(code, address - size, call);
        if (call->size == size && call->flow == WISP_FLOW_CALL)
            return true;
    }
    /* Before ARMv5, and for the kernel's helpers: mov lr, pc; and any jump. */
    wisp_decode_instruction(code, address - WORD, call);
    return !(address & 1) && (call->flow == WISP_FLOW_JUMP || call->flow == WISP_FLOW_BRANCH) &&
           (wisp_code_bits(code, address - 2 * WORD) & 0x0fffffff) == 0x01a0e00f;
}

static bool follows_call(struct wisp_code *code, struct wisp_site site)
{
    struct wisp_instruction call;
    return decode_call(code, site, &call);
}

static uint64_t direct_callee(struct wisp_code *code, struct wisp_site site)
{
    struct wisp_instruction call;
    return decode_call(code, site, &call) ? call.target & ~1U : 0;
}

/* The length of `mov r7, #number; svc`, in either state and any encoding, if that stands here; else 0. */
static unsigned system_call_at(struct wisp_code *code, uint32_t address, uint32_t number)
{
    uint32_t first = wisp_code_bits(code, address);
    uint32_t second = wisp_code_bits(code, address + WORD);
    if (first == (0xdf002700 | number))
        return WORD;
    if (first == (0x0700f04f | number << 16) && (second & 0xffff) == 0xdf00)
        return WORD + 2;
    return first == (0xe3a07000 | number) && (second == 0xef000000 || second == (0xef900000 | number)) ? 2 * WORD : 0;
}

/* Linux 2.6.18 and later save the registers in a ucontext; with siginfo, that comes first. */
static void rule_for_signal_frame(bool has_siginfo, struct wisp_rule *rule)
{
    int32_t saved_r0 = has_siginfo ? 160 : 32;
    wisp_rule_start(rule, wisp_saved_at(SP, saved_r0 + SP * WORD), wisp_saved_at(SP, saved_r0 + WISP_ARM_PC * WORD));
    for (unsigned number = 0; number <= LR; number++)
        if (number != SP)
            wisp_rule_add(rule, number, wisp_saved_at(SP, saved_r0 + (int32_t)number * WORD));
    rule->flags = WISP_RULE_SIGNAL;
}

static bool signal_rule(struct wisp_code *code, struct wisp_site site, struct wisp_answer *answer)
{
    for (uint32_t done = 0; done <= (site.flags & WISP_FRAME_RETURN ? 0 : 2 * WORD); done += 2) {
        uint32_t start = (uint32_t)site.address - done;
        unsigned plain = system_call_at(code, start, SYSCALL_SIGRETURN);
        unsigned with_siginfo = system_call_at(code, start, SYSCALL_RT_SIGRETURN);
        if ((plain || with_siginfo) && done <= plain + with_siginfo) {
            rule_for_signal_frame(with_siginfo != 0, &answer->rule);
            answer->function_start = start;
            return true;
        }
    }
    return false;
}

static bool sets_number(const struct wisp_instruction *instruction, int32_t number)
{
    return instruction->effect == WISP_EFFECT_SUM && instruction->rd == NUMBER_REGISTER &&
           instruction->rn == WISP_NO_REGISTER && instruction->rm == WISP_NO_REGISTER &&
           instruction->immediate == number;
}

/* Whether the instruction gives the system call's number, perhaps from a constant nearby. */
static bool chooses_call(struct wisp_code *code, uint32_t address, int32_t number)
{
    struct wisp_instruction instruction;
    wisp_decode_instruction(code, address, &instruction);
    return sets_number(&instruction, number) ||
           (instruction.literal_size == WORD && instruction.transferred[0] == NUMBER_REGISTER &&
            wisp_code_bits(code, instruction.literal) == (uint32_t)number);
}

/* The C libraries' clone tests the result for 0 at once, which their fork, through the same call, does not. */
static bool follows_clone(struct wisp_code *code, struct wisp_site site)
{
    enum {
        SETUP_SIZE = 32
    };
    uint32_t address = address_of(site);
    uint32_t bits = wisp_code_bits(code, address);
    uint32_t before = wisp_code_bits(code, address - WORD);
    bool tests_result = address & 1 ? before >> 16 == 0xdf00 && ((bits & 0xffff) == 0x2800 || (bits & 0xffff) == 0x4200)
                                    : before == 0xef000000 && (bits == 0xe3500000 || bits == 0xe1100000);
    for (uint32_t back = WORD; tests_result && back <= SETUP_SIZE; back += address & 1 ? 2 : WORD)
        if (chooses_call(code, address - back, SYSCALL_CLONE))
            return true;
    return false;
}

static bool leads_to_thread_exit(struct wisp_code *code, uint32_t address)
{
    struct wisp_instruction instruction;
    wisp_decode_instruction(code, address, &instruction);
    wisp_decode_instruction(code, address + instruction.size, &instruction);
    return instruction.flow == WISP_FLOW_SYSTEM_CALL && chooses_call(code, address, SYSCALL_EXIT);
}

static bool is_floating_push_or_pop(struct wisp_code *code, uint32_t address)
{
    struct wisp_instruction instruction;
    wisp_decode_instruction(code, address, &instruction);
    return instruction.size == WORD && instruction.rn == SP && instruction.writeback && instruction.count == 0;
}

static void settle_site(struct wisp_analysis *analysis, struct wisp_site *site, bool was_in_kernel)
{
    struct wisp_code *code = analysis->layout.code;
    if (wisp_analyse_is_thumb(analysis, (uint32_t)site->address))
        site->flags |= WISP_FRAME_THUMB;
    /* The first floating-point instruction after a switch traps, and the kernel has moved the pc past it, or half past.
     */
    for (uint32_t back = 2; was_in_kernel && back <= WORD; back += 2) {
        if (is_floating_push_or_pop(code, address_of(*site) - back)) {
            site->address -= back;
            break;
        }
    }
}

static void rule_from_code(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_answer *answer)
{
    struct wisp_code *code = analysis->layout.code;
    uint32_t inside = (uint32_t)wisp_lookup_offset(site.address, site.flags);
    struct wisp_plt_stub stub;
    if (site.flags & WISP_FRAME_RETURN) {
        if (leads_to_thread_exit(code, address_of(site)))
            answer->rule.kind = WISP_RULE_ROOT;
        else if (!wisp_exidx_rule(code, inside, &answer->rule) || answer->rule.return_address.kind != WISP_PLACE_SAVED)
            wisp_analyse(analysis, site, &answer->rule);
    } else if (wisp_plt_stub_at(code->elf, site.address, &stub)) {
        wisp_rule_start(&answer->rule, wisp_value_of(SP, 0), wisp_value_of(LR, 0));
        answer->function_start = stub.start;
        return;
    } else if (!wisp_analyse(analysis, site, &answer->rule)) {
        wisp_exidx_rule(code, inside, &answer->rule);
    }
    /* The linker merges equal neighbours in EXIDX, so its entries are not the functions. */
    answer->function_start = wisp_analyse_function_start(analysis, site);
}

static void rule_in_vectors(uint32_t address, struct wisp_rule *rule)
{
    if (address >= VECTORS_SIGRETURN && address <= VECTORS_RESTART)
        rule_for_signal_frame(address >= VECTORS_RT_SIGRETURN, rule);
    else if (address == VECTORS_CMPXCHG64 || (address >= VECTORS_LEAF_HELPERS && address < VECTORS_END))
        wisp_rule_start(rule, wisp_value_of(SP, 0), wisp_value_of(LR, 0));
    else
        *rule = (struct wisp_rule){.kind = WISP_RULE_NONE};
}

/* Besides JIT code, which is taken to chain its frames as the procedure call standard has it, [sigpage] and [vectors].
 */
static void rule_for_generated(struct wisp_code *code, struct wisp_site site, struct wisp_rule *rule)
{
    struct wisp_answer answer;
    if (site.address >= WISP_ARM_VECTORS) {
        rule_in_vectors((uint32_t)site.address, rule);
    } else if (signal_rule(code, site, &answer)) {
        *rule = answer.rule;
    } else {
        wisp_rule_start(rule, wisp_value_of(FP, 2 * WORD), wisp_saved_at(WISP_BASE_CFA, -WORD));
        wisp_rule_add(rule, FP, wisp_saved_at(WISP_BASE_CFA, -2 * WORD));
        rule->flags = WISP_RULE_FRAME_POINTER;
    }
}

const struct wisp_unwind_arch wisp_unwind_arm = {
    .arch = &wisp_arch_arm,
    .follows_call = follows_call,
    .signal_rule = signal_rule,
    .follows_clone = follows_clone,
    .settle_site = settle_site,
    .rule_from_code = rule_from_code,
    .rule_for_generated = rule_for_generated,
    .direct_callee = direct_callee,
    .analyses_code = true,
    .frame_pointer_gives_sp = true,
};
