#include "counters/armv7_pmu.h"

#include "base/vector.h"

enum {
    USER_ENABLE = 1,
    CONTROL_ENABLE = 1 << 0,
    CONTROL_RESETS = 1 << 1 | 1 << 2,
    CONTROL_DIVIDE_BY_64 = 1 << 3,
    CONTROL_GATE_CYCLES = 1 << 5,
    CONTROL_COUNT_SHIFT = 11,
    CONTROL_COUNT_MASK = 0x1f,
    CYCLE_COUNTER = 31
};

/* No ARMv7 core counts 2^32 of anything in less time. */
#define SHORTEST_ROUND (750 * WISP_NS_PER_MS)

#define BIT(number) (UINT32_C(1) << (number))

bool wisp_armv7_is_open(const struct wisp_armv7_port *port)
{
    return port->read(WISP_PMUSERENR) & USER_ENABLE;
}

unsigned wisp_armv7_counter_count(const struct wisp_armv7_port *port)
{
    return port->read(WISP_PMCR) >> CONTROL_COUNT_SHIFT & CONTROL_COUNT_MASK;
}

/* Another process may run between the two steps, and select another counter. */
static uint32_t read_of(const struct wisp_armv7_port *port, unsigned number, enum wisp_armv7_register which)
{
    for (;;) {
        port->write(WISP_PMSELR, number);
        uint32_t value = port->read(which);
        if (port->read(WISP_PMSELR) == number)
            return value;
    }
}

static uint32_t read_count(const struct wisp_armv7_port *port, unsigned number)
{
    return number == CYCLE_COUNTER ? port->read(WISP_PMCCNTR) : read_of(port, number, WISP_PMXEVCNTR);
}

static uint32_t running_counters(const struct wisp_armv7_loan *loan)
{
    return loan->old_control & CONTROL_ENABLE ? loan->old_enabled : 0;
}

/* Best is one that counts the event already, as for an enclosing region; then one that nobody uses. */
static unsigned choose_number(const struct wisp_armv7_loan *loan, struct wisp_armv7_counter *counter)
{
    uint32_t vacant = (BIT(wisp_armv7_counter_count(loan->port)) - 1) & ~loan->mask;
    uint32_t idle = vacant & ~running_counters(loan);
    for (uint32_t busy = vacant & ~idle; busy; busy &= busy - 1) {
        unsigned number = (unsigned)__builtin_ctz(busy);
        counter->is_shared = read_of(loan->port, number, WISP_PMXEVTYPER) == counter->code;
        if (counter->is_shared)
            return number;
    }
    return (unsigned)__builtin_ctz(idle ? idle : vacant);
}

static void set_up(struct wisp_armv7_loan *loan, struct wisp_armv7_counter *counter)
{
    const struct wisp_armv7_port *port = loan->port;
    bool is_cycles = counter->code == WISP_ARMV7_CYCLES;
    counter->is_shared =
        is_cycles && running_counters(loan) & BIT(CYCLE_COUNTER) && !(loan->old_control & CONTROL_DIVIDE_BY_64);
    counter->number = is_cycles ? CYCLE_COUNTER : choose_number(loan, counter);
    loan->mask |= BIT(counter->number);
    counter->old_count = read_count(port, counter->number);
    if (is_cycles || counter->is_shared)
        return;
    counter->old_type = port->read(WISP_PMXEVTYPER);
    port->write(WISP_PMXEVTYPER, counter->code);
}

bool wisp_armv7_borrow(struct wisp_armv7_loan *loan)
{
    const struct wisp_armv7_port *port = loan->port;
    if (!wisp_armv7_is_open(port))
        return false;
    loan->old_control = port->read(WISP_PMCR) & ~(uint32_t)CONTROL_RESETS;
    loan->old_enabled = port->read(WISP_PMCNTENSET);
    loan->old_selection = port->read(WISP_PMSELR);
    loan->mask = 0;
    WISP_FOR_EACH (counter, loan)
        set_up(loan, counter);
    /* Counters that only the main switch held still must not start with ours. */
    port->write(WISP_PMCNTENCLR, loan->old_enabled & ~running_counters(loan));
    uint32_t cycle_bits = loan->mask & BIT(CYCLE_COUNTER) ? CONTROL_DIVIDE_BY_64 | CONTROL_GATE_CYCLES : 0;
    port->write(WISP_PMCR, (loan->old_control & ~cycle_bits) | CONTROL_ENABLE);
    port->write(WISP_PMOVSR, loan->mask);
    port->write(WISP_PMCNTENSET, loan->mask);
    WISP_FOR_EACH (counter, loan)
        counter->last = read_count(port, counter->number);
    port->write(WISP_PMSELR, loan->old_selection);
    return true;
}

static bool is_still_ours(const struct wisp_armv7_loan *loan)
{
    const struct wisp_armv7_port *port = loan->port;
    uint32_t watched = CONTROL_ENABLE | (loan->mask & BIT(CYCLE_COUNTER) ? CONTROL_DIVIDE_BY_64 : 0);
    bool is_ours =
        (port->read(WISP_PMCR) & watched) == CONTROL_ENABLE && (port->read(WISP_PMCNTENSET) & loan->mask) == loan->mask;
    WISP_FOR_EACH (counter, loan)
        is_ours &= counter->number == CYCLE_COUNTER || read_of(port, counter->number, WISP_PMXEVTYPER) == counter->code;
    return is_ours;
}

enum wisp_armv7_update wisp_armv7_update(struct wisp_armv7_loan *loan, uint64_t time_since_last)
{
    const struct wisp_armv7_port *port = loan->port;
    if (!wisp_armv7_is_open(port))
        return WISP_ARMV7_LOST;
    uint32_t selection = port->read(WISP_PMSELR);
    uint32_t flagged = port->read(WISP_PMOVSR); /* first: a wrap that comes after it shows in the count */
    uint32_t wrapped = 0;
    WISP_FOR_EACH (counter, loan) {
        uint32_t now = read_count(port, counter->number);
        bool went_all_round =
            time_since_last >= SHORTEST_ROUND && now >= counter->last && flagged & BIT(counter->number);
        wrapped |= went_all_round || now < counter->last ? BIT(counter->number) : 0;
        counter->total += (uint32_t)(now - counter->last) + (went_all_round ? UINT64_C(1) << 32 : 0);
        counter->last = now;
    }
    port->write(WISP_PMOVSR, wrapped);
    bool is_ours = is_still_ours(loan);
    port->write(WISP_PMSELR, selection);
    if (!is_ours)
        return WISP_ARMV7_LOST;
    return wrapped && time_since_last >= 2 * SHORTEST_ROUND ? WISP_ARMV7_UNSURE : WISP_ARMV7_UPDATED;
}

void wisp_armv7_give_back(const struct wisp_armv7_loan *loan)
{
    const struct wisp_armv7_port *port = loan->port;
    port->write(WISP_PMCNTENCLR, loan->mask & ~running_counters(loan));
    port->write(WISP_PMCR, loan->old_control);
    WISP_FOR_EACH (counter, loan) {
        if (counter->is_shared)
            continue;
        if (counter->number == CYCLE_COUNTER) {
            port->write(WISP_PMCCNTR, counter->old_count);
            continue;
        }
        port->write(WISP_PMSELR, counter->number);
        port->write(WISP_PMXEVTYPER, counter->old_type);
        port->write(WISP_PMXEVCNTR, counter->old_count);
    }
    port->write(WISP_PMCNTENSET, loan->old_enabled);
    port->write(WISP_PMSELR, loan->old_selection);
}
