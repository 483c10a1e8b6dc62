/* arm64: calls, signal frames, PLT stubs, and frame pointers. */
#include "image/plt.h"
#include "unwind/arch.h"

enum {
    FP = 29,
    LR = 30,
    SP = 31,
    WORD = 8,
    INSTRUCTION = 4,
    FRAME_RECORD_SIZE = 16
};
enum {
    SYSCALL_EXIT = 93,
    SYSCALL_RT_SIGRETURN = 139,
    SYSCALL_CLONE = 220,
    SYSCALL_CLONE3 = 435
};

#define SVC_0 0xd4000001U
#define MOV_X8(number) (0xd2800008U | (uint32_t)(number) << 5)
#define MOV_FP_SP 0x910003fdU

/* The instruction `count` places after the one at `address`. */
static uint32_t instruction_at(struct wisp_code *code, uint64_t address, int count)
{
    return (uint32_t)wisp_code_fetch(code, address + (uint64_t)((int64_t)count * INSTRUCTION), INSTRUCTION);
}

static bool is_bl(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x94000000;
}

/* blr, and its forms that authenticate the target. */
static bool is_blr(uint32_t instruction)
{
    return (instruction & 0xfeff0000) == 0xd63f0000;
}

static bool follows_call(struct wisp_code *code, struct wisp_site site)
{
    uint32_t before = instruction_at(code, site.address, -1);
    return site.address % INSTRUCTION == 0 && (is_bl(before) || is_blr(before));
}

static bool signal_rule(struct wisp_code *code, struct wisp_site site, struct wisp_answer *answer)
{
    /* siginfo, then a ucontext whose registers start at 184. */
    enum {
        SAVED_X0 = 128 + 184,
        SAVED_SP = SAVED_X0 + SP * WORD,
        SAVED_PC = SAVED_SP + WORD
    };
    for (int done = 0; done <= (site.flags & WISP_FRAME_RETURN ? 0 : 2); done++) {
        if (instruction_at(code, site.address, -done) != MOV_X8(SYSCALL_RT_SIGRETURN) ||
            instruction_at(code, site.address, 1 - done) != SVC_0)
            continue;
        wisp_rule_start(&answer->rule, wisp_saved_at(SP, SAVED_SP), wisp_saved_at(SP, SAVED_PC));
        for (unsigned n = 0; n <= LR; n++)
            wisp_rule_add(&answer->rule, n, wisp_saved_at(SP, (int32_t)(SAVED_X0 + n * WORD)));
        answer->function_start = site.address - (uint64_t)done * INSTRUCTION;
        return true;
    }
    return false;
}

/* fork and vfork use clone too, but only a new thread goes on to call a function through a register. */
static bool starts_thread(struct wisp_code *code, uint64_t svc_address)
{
    enum {
        BEFORE = 8,
        AFTER = 10
    };
    bool is_clone = false;
    for (int i = -BEFORE; i < 0; i++) {
        uint32_t instruction = instruction_at(code, svc_address, i);
        is_clone = is_clone || instruction == MOV_X8(SYSCALL_CLONE) || instruction == MOV_X8(SYSCALL_CLONE3);
    }
    for (int i = 1; is_clone && i <= AFTER; i++)
        if (is_blr(instruction_at(code, svc_address, i)))
            return true;
    return false;
}

static bool follows_clone(struct wisp_code *code, struct wisp_site site)
{
    enum {
        TEST_AND_BRANCH = 2
    };
    for (int back = 1; back <= TEST_AND_BRANCH; back++)
        if (instruction_at(code, site.address, -back) == SVC_0)
            return starts_thread(code, site.address - (uint64_t)back * INSTRUCTION);
    return false;
}

static bool leads_to_thread_exit(struct wisp_code *code, uint64_t address)
{
    return instruction_at(code, address, 0) == MOV_X8(SYSCALL_EXIT) && instruction_at(code, address, 1) == SVC_0;
}

static void frameless_rule(struct wisp_rule *rule)
{
    wisp_rule_start(rule, wisp_value_of(SP, 0), wisp_value_of(LR, 0));
}

/* Where a function has no frame yet, or none any more. */
static bool rule_outside_frame(struct wisp_code *code, uint64_t address, struct wisp_rule *rule)
{
    uint32_t instruction = instruction_at(code, address, 0);
    uint32_t before = instruction_at(code, address, -1);
    const uint32_t push_mask = 0xffc07fff;
    const uint32_t push_fp_lr = 0xa9807bfd; /* stp x29, x30, [sp, #-n]! */
    bool is_ret = (instruction & 0xfffff01f) == 0xd65f0000 || (instruction & 0xfffffbff) == 0xd65f0bff;
    bool signs_or_checks_lr = (instruction & 0xffffff3f) == 0xd503233f;
    if (is_ret || signs_or_checks_lr || (instruction & push_mask) == push_fp_lr) {
        frameless_rule(rule);
        return true;
    }
    if (instruction != MOV_FP_SP || (before & push_mask) != push_fp_lr)
        return false;
    frameless_rule(rule);
    rule->cfa.offset = (int32_t)-wisp_sign_extend(before >> 15, 7) * WORD;
    return true;
}

static void rule_for_generated(struct wisp_code *code, struct wisp_site site, struct wisp_rule *rule)
{
    if (!(site.flags & WISP_FRAME_RETURN) && rule_outside_frame(code, site.address, rule))
        return;
    wisp_rule_start(rule, wisp_value_of(FP, FRAME_RECORD_SIZE), wisp_saved_at(WISP_BASE_CFA, -WORD));
    wisp_rule_add(rule, FP, wisp_saved_at(WISP_BASE_CFA, -FRAME_RECORD_SIZE));
    rule->flags = WISP_RULE_FRAME_POINTER;
}

/* Code that jumps through registers with a frame open, such as an interpreter's, defeats the analysis. */
static bool keeps_frame_record(struct wisp_code *code, struct wisp_site site)
{
    enum {
        LOOK_AHEAD = 256
    };
    for (int i = 0; i < LOOK_AHEAD; i++) {
        uint32_t instruction = instruction_at(code, site.address, i);
        if ((instruction & 0xfffffc1f) == 0xd61f0000) /* br */
            return true;
        if ((instruction & 0xfe407fff) == 0xa8007bfd) /* another function saves x29 and x30 */
            break;
    }
    return false;
}

static void rule_from_code(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_answer *answer)
{
    struct wisp_code *code = analysis->layout.code;
    bool is_return = site.flags & WISP_FRAME_RETURN;
    struct wisp_plt_stub stub;
    if (is_return && leads_to_thread_exit(code, site.address)) {
        answer->rule.kind = WISP_RULE_ROOT;
    } else if (!is_return && wisp_plt_stub_at(code->elf, site.address, &stub)) {
        frameless_rule(&answer->rule);
        answer->function_start = stub.start;
    } else {
        /* A refusal may mean that lr was never saved. Then there is no frame record either, and x29 is a caller's. */
        if (!wisp_analyse(analysis, site, &answer->rule) && keeps_frame_record(code, site))
            rule_for_generated(code, site, &answer->rule);
        answer->function_start = wisp_analyse_function_start(analysis, site);
    }
}

static uint64_t direct_callee(struct wisp_code *code, struct wisp_site site)
{
    uint32_t call = instruction_at(code, site.address, -1);
    return is_bl(call) ? site.address - INSTRUCTION + (uint64_t)(wisp_sign_extend(call, 26) * INSTRUCTION) : 0;
}

static bool sets_frame_pointer(struct wisp_code *code, uint64_t function)
{
    enum {
        PROLOGUE_INSTRUCTIONS = 12
    };
    for (int i = 0; i < PROLOGUE_INSTRUCTIONS; i++)
        if ((instruction_at(code, function, i) & 0xffc003ff) == MOV_FP_SP) /* add x29, sp, #n */
            return true;
    return false;
}

#define BITS(count) ((UINT64_C(1) << (count)) - 1)
static const uint64_t narrower_code_masks[] = {BITS(47), BITS(42), BITS(39), BITS(36), 0};

const struct wisp_unwind_arch wisp_unwind_arm64 = {
    .arch = &wisp_arch_arm64,
    .follows_call = follows_call,
    .signal_rule = signal_rule,
    .follows_clone = follows_clone,
    .rule_from_code = rule_from_code,
    .rule_for_generated = rule_for_generated,
    .direct_callee = direct_callee,
    .sets_frame_pointer = sets_frame_pointer,
    .analyses_code = true,
    .narrower_code_masks = narrower_code_masks,
};
