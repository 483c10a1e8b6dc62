/* ARM code is easy to know: nearly every word starts with the condition "always". Words are scored by how they fit. */
#include "unwind/arm_state.h"

#include "unwind/instruction.h"

enum {
    WORD = 4,
    RUN = 8,
    WIDE_RUN = 64,
    CLEAR_AHEAD = 12,
    CLEAR_AROUND = 16,
    CLEAR_WIDELY = 64,
    WEIGHT_OF_NEAR = 6
};

static bool is_arm_return(uint32_t word)
{
    return (word & 0x0fffffff) == 0x012fff1e || (word & 0x0fff8000) == 0x08bd8000 || (word & 0x0fffffff) == 0x049df004;
}

static bool is_thumb_return(uint32_t word)
{
    uint32_t first = word & 0xffff;
    uint32_t second = word >> 16;
    return first == 0x4770 || second == 0x4770 || (first & 0xff00) == 0xbd00 || (second & 0xff00) == 0xbd00 ||
           (first == 0xe8bd && (second & 0x8000));
}

static bool is_near_branch(uint32_t word)
{
    return wisp_bits(word, 23, 16) == 0 || wisp_bits(word, 23, 16) == 0xff;
}

static bool is_floating_point(uint32_t word)
{
    return word >> 24 >= 0xec && word >> 24 <= 0xee && wisp_bits(word, 11, 9) == 5;
}

static int score_unconditional(uint32_t word)
{
    uint32_t top = word >> 24;
    if (top == 0xea || top == 0xeb) {
        bool is_call_in_reach = top == 0xeb && (wisp_bits(word, 23, 21) == 0 || wisp_bits(word, 23, 21) == 7);
        if (is_near_branch(word))
            return 2;
        return is_call_in_reach ? 0 : -3;
    }
    if (top == 0xe8 || top == 0xe9)
        return wisp_bit(word, 22) ? -3 : 3;
    if (top >= 0xec && top <= 0xee)
        return is_floating_point(word) ? 0 : -1;
    if (is_floating_point(word << 16 | word >> 16))
        return -3;
    if (top < 0xf0)
        return top <= 0xe5 ? 3 : 1;
    return top >= 0xf2 && top <= 0xf5 ? 0 : -3;
}

/* Above 0 speaks for ARM. */
static int score(struct wisp_code *code, uint32_t address)
{
    uint32_t word = wisp_code_bits(code, address);
    uint32_t condition = word >> 28;
    if (is_arm_return(word))
        return 8;
    if (condition >= WISP_ALWAYS)
        return score_unconditional(word);
    if (is_floating_point(word << 16 | word >> 16))
        return -3;
    if ((word & 0x0def0000) == 0x01a00000 || (wisp_bits(word, 27, 25) == 5 && is_near_branch(word)))
        return 3;
    uint32_t before = wisp_code_bits(code, address - WORD);
    bool sets_flags = before >> 28 == WISP_ALWAYS && wisp_bits(before, 27, 26) == 0 && wisp_bit(before, 20);
    if (word != 0 && (before >> 28 == condition || sets_flags))
        return 1;
    return wisp_bits(word, 27, 24) <= 5 ? -1 : -3;
}

/* After these another function may begin, in the other state. */
static bool may_end_function(uint32_t word)
{
    bool is_arm_branch = word >> 24 == 0xea && is_near_branch(word);
    return is_arm_branch || (word >> 28 == WISP_ALWAYS && is_arm_return(word)) ||
           (word >> 28 != WISP_ALWAYS && is_thumb_return(word));
}

bool wisp_looks_like_thumb(struct wisp_code *code, uint32_t address, bool *is_clear)
{
    *is_clear = true;
    if (address % WORD != 0)
        return true;
    int sum = 0;
    for (uint32_t at = address; at - address < RUN * WORD; at += WORD) {
        sum += score(code, at);
        if (may_end_function(wisp_code_bits(code, at)))
            break;
    }
    if (abs(sum) >= CLEAR_AHEAD)
        return sum < 0;
    for (uint32_t at = address - WORD; address - at <= RUN * WORD && !may_end_function(wisp_code_bits(code, at));
         at -= WORD)
        sum += score(code, at);
    if (abs(sum) >= CLEAR_AROUND)
        return sum < 0;
    sum *= WEIGHT_OF_NEAR;
    for (uint32_t i = 0; i < WIDE_RUN; i++)
        sum += score(code, address + (i - WIDE_RUN / 2) * WORD);
    *is_clear = abs(sum) >= CLEAR_WIDELY;
    return sum < 0;
}
