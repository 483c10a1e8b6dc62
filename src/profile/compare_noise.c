#include "profile/compare_noise.h"

#include <float.h>
#include <math.h>

/* The chance that each test marks any row of two sides that do not differ. */
#define SAMPLING_RISK 0.001
#define SPREAD_RISK 0.005

/* What is allowed to differ between runs whose spread is unknown: of a share's odds, of all samples, and of a time. */
#define ODDS_ALLOWANCE 0.15
#define SHARE_ALLOWANCE 0.01
#define WEIGHT_ALLOWANCE 0.25
/* For odds and times of one program. A busy neighbour on the core can halve the speed of one function and spare
 * another. */
#define ONE_PROGRAM_ALLOWANCE 0.6
/* Three runs only hint at their spread: a change must also exceed this many standard errors. */
#define ERRORS_OF_A_HINT 3

/* Steps in the logarithm of a quantile. */
#define FIRST_SECANT 0.1
#define CLOSE_ENOUGH 1e-5

enum {
    FEWEST_RUNS_FOR_SPREAD = 4,
    MOST_SECANTS = 20,
    NEWTON_STEPS = 3
};

bool wisp_spread_is_known(size_t run_count)
{
    return run_count >= FEWEST_RUNS_FOR_SPREAD;
}

/* The chance that Student's t lies beyond -t and t, by the finite series for whole degrees of freedom. */
static double tails(double t, size_t degrees)
{
    double angle = atan(t / sqrt((double)degrees));
    double cosine = cos(angle);
    bool is_odd = degrees % 2 == 1;
    double term = is_odd ? cosine : 1;
    double sum = 0;
    for (size_t power = is_odd ? 1 : 0; power + 2 <= degrees; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return 1 - (is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

/* By Newton's method on the logarithm of the tails, from an upper bound. For small risks it gives nine digits. */
static double critical_normal(double risk)
{
    double z = sqrt(-2 * log(risk));
    for (unsigned step = 0; step < NEWTON_STEPS; step++) {
        double beyond = erfc(z / M_SQRT2);
        z += log(beyond / risk) * beyond / (sqrt(M_2_PI) * exp(-z * z / 2));
    }
    return z;
}

/* By the secant method on the logarithms of t and of its tails, which lie near a line. It starts from a lower bound. */
static double critical_t(double risk, size_t degrees)
{
    double x = log(critical_normal(risk));
    double step = FIRST_SECANT;
    double excess = log(tails(exp(x), degrees) / risk);
    for (unsigned i = 0; i < MOST_SECANTS && fabs(step) > CLOSE_ENOUGH && excess != 0; i++) {
        x += step;
        double next_excess = log(fmax(tails(exp(x), degrees), DBL_EPSILON) / risk);
        step *= next_excess == excess ? 0 : next_excess / (excess - next_excess);
        excess = next_excess;
    }
    return exp(x);
}

typedef double value_in_run(const struct wisp_series *series, size_t run);

static double share_in_run(const struct wisp_series *series, size_t run)
{
    return series->row[run].weight / series->whole[run].weight;
}

static double weight_in_run(const struct wisp_series *series, size_t run)
{
    return series->row[run].weight;
}

static double whole_in_run(const struct wisp_series *series, size_t run)
{
    return series->whole[run].weight;
}

/* The mean weight of a sample. */
static double period_in_run(const struct wisp_series *series, size_t run)
{
    return series->whole[run].weight / series->whole[run].samples;
}

static double inverse_count_in_run(const struct wisp_series *series, size_t run)
{
    return 1 / series->whole[run].samples;
}

static double mean(const struct wisp_series *series, value_in_run *value)
{
    double sum = 0;
    for (size_t run = 0; run < series->run_count; run++)
        sum += value(series, run);
    return sum / (double)series->run_count;
}

static struct wisp_change means(const struct wisp_series *sides, value_in_run *value)
{
    return (struct wisp_change){.value = {mean(&sides[WISP_OLD], value), mean(&sides[WISP_NEW], value)}};
}

static double midpoint(struct wisp_change change)
{
    return (change.value[WISP_OLD] + change.value[WISP_NEW]) / 2;
}

/* By what factor heavy samples raise the variance of the row, or of the rest. Both sides are taken to have them. */
static double heaviness(const struct wisp_series *sides, bool of_rest)
{
    struct wisp_mass sum = {0};
    for (const struct wisp_series *side = sides; side < sides + WISP_SIDE_COUNT; side++) {
        for (size_t run = 0; run < side->run_count; run++) {
            struct wisp_mass part = side->row[run];
            struct wisp_mass whole = side->whole[run];
            double unit = period_in_run(side, run);
            sum.weight += (of_rest ? whole.weight - part.weight : part.weight) / unit;
            sum.squares += (of_rest ? whole.squares - part.squares : part.squares) / (unit * unit);
        }
    }
    return sum.weight > 0 ? fmax(sum.squares / sum.weight, 1) : 1;
}

/* Half of the risk goes to the rows by their size, which says nothing of a difference, and half in equal parts. */
static double part_of_risk(const struct wisp_series *sides, const struct wisp_family *family)
{
    return (midpoint(means(sides, share_in_run)) / family->sum_of_shares + 1 / (double)family->row_count) / 2;
}

static double surprise(double count, double expected)
{
    return count > 0 && expected > 0 ? 2 * count * log(count / expected) : 0;
}

/* The likelihood-ratio statistic for two rates, with a continuity correction: sound for a handful of samples too. */
static double deviance(double old_rate, double new_rate, const double *exposure)
{
    double pooled =
        (old_rate * exposure[WISP_OLD] + new_rate * exposure[WISP_NEW]) / (exposure[WISP_OLD] + exposure[WISP_NEW]);
    double excess = (new_rate - pooled) * exposure[WISP_NEW];
    excess = copysign(fmax(fabs(excess) - 0.5, 0), excess);
    return surprise(pooled * exposure[WISP_NEW] + excess, pooled * exposure[WISP_NEW]) +
           surprise(pooled * exposure[WISP_OLD] - excess, pooled * exposure[WISP_OLD]);
}

/* Of the difference between the means, from the spread of the runs. */
static double standard_error(const struct wisp_series *sides, value_in_run *value, size_t degrees)
{
    double squares = 0;
    double scale = 0;
    for (const struct wisp_series *side = sides; side < sides + WISP_SIDE_COUNT; side++) {
        double centre = mean(side, value);
        for (size_t run = 0; run < side->run_count; run++)
            squares += pow(value(side, run) - centre, 2);
        scale += 1 / (double)side->run_count;
    }
    return sqrt(squares / (double)degrees * scale);
}

static double allowance(const struct wisp_family *family, double usual)
{
    return family->is_one_program ? ONE_PROGRAM_ALLOWANCE : usual;
}

struct test {
    value_in_run *value;
    double part_of_risk;
    double variance, deviance; /* of the difference, by sampling alone */
    double allowance;
};

static struct wisp_change conclude(const struct wisp_series *sides, const struct test *test)
{
    struct wisp_change change = means(sides, test->value);
    size_t run_count = sides[WISP_OLD].run_count + sides[WISP_NEW].run_count;
    size_t degrees = run_count - WISP_SIDE_COUNT;
    double critical = critical_normal(SAMPLING_RISK * test->part_of_risk);
    double sampling = critical * sqrt(test->variance);
    double error = degrees ? standard_error(sides, test->value, degrees) : 0;
    if (wisp_spread_is_known(run_count))
        change.noise = fmax(sampling, error * critical_t(SPREAD_RISK * test->part_of_risk, degrees));
    else
        change.noise = fmax(hypot(sampling, test->allowance), error * ERRORS_OF_A_HINT);
    change.is_significant = fabs(wisp_growth(&change)) > change.noise && test->deviance > critical * critical;
    return change;
}

struct wisp_change wisp_judge_share(const struct wisp_series *sides, const struct wisp_family *family)
{
    struct wisp_change shares = means(sides, share_in_run);
    double before = shares.value[WISP_OLD];
    double after = shares.value[WISP_NEW];
    double middle = midpoint(shares);
    double inflation = (1 - middle) * heaviness(sides, false) + middle * heaviness(sides, true);
    double counts[WISP_SIDE_COUNT]; /* of equal samples that would say as much */
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        counts[side] = (double)sides[side].run_count / (mean(&sides[side], inverse_count_in_run) * inflation);
    double pooled = (before * counts[WISP_OLD] + after * counts[WISP_NEW]) / (counts[WISP_OLD] + counts[WISP_NEW]);

    struct test test = {
        .value = share_in_run,
        .part_of_risk = part_of_risk(sides, family),
        .variance = fmax(pooled * (1 - pooled), 0) * (1 / counts[WISP_OLD] + 1 / counts[WISP_NEW]),
        .deviance = deviance(before, after, counts) + deviance(1 - before, 1 - after, counts),
        .allowance =
            hypot(allowance(family, ODDS_ALLOWANCE) * middle * (1 - middle), SHARE_ALLOWANCE + family->lost_share),
    };
    return conclude(sides, &test);
}

struct wisp_change wisp_judge_weight(const struct wisp_series *sides, const struct wisp_family *family)
{
    struct wisp_change weights = means(sides, weight_in_run);
    double rates[WISP_SIDE_COUNT]; /* samples for each unit of the mean weight */
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        rates[side] = (double)sides[side].run_count / (mean(&sides[side], period_in_run) * heaviness(sides, false));
    double pooled_count = weights.value[WISP_OLD] * rates[WISP_OLD] + weights.value[WISP_NEW] * rates[WISP_NEW];

    struct test test = {
        .value = weight_in_run,
        .part_of_risk = part_of_risk(sides, family),
        .variance = pooled_count / (rates[WISP_OLD] * rates[WISP_NEW]),
        .deviance = deviance(weights.value[WISP_OLD], weights.value[WISP_NEW], rates),
        .allowance = hypot(allowance(family, WEIGHT_ALLOWANCE) * midpoint(weights),
                           (SHARE_ALLOWANCE + family->lost_share) * midpoint(means(sides, whole_in_run))),
    };
    return conclude(sides, &test);
}

struct wisp_change wisp_judge_whole(const struct wisp_series *sides, const struct wisp_family *family,
                                    size_t thread_count)
{
    struct test test = {
        .value = whole_in_run,
        .part_of_risk = 1,
        .deviance = INFINITY,
        .allowance = (allowance(family, WEIGHT_ALLOWANCE) + family->lost_share) * midpoint(means(sides, whole_in_run)),
    };
    for (const struct wisp_series *side = sides; side < sides + WISP_SIDE_COUNT; side++)
        test.variance += (double)thread_count * pow(mean(side, period_in_run), 2) / (double)side->run_count;
    return conclude(sides, &test);
}
