/*
 * A small ray tracer, to have something worth profiling: three balls on a chequered floor, drawn as text.
 *
 * Each pixel averages many rays. A ray finds the nearest ball, asks how much of the lamp is visible from there, and
 * may bounce. The profile shows that the soft shadows, not the reflections, take most of the time.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Keeps a step of the algorithm as a function of its own, so that it has a line in the call tree. */
#define STEP __attribute__((noinline))

enum {
    COLUMNS = 72,
    ROWS = 20,
    RAYS_PER_PIXEL = 1200,
    SHADOW_RAYS = 12,
    MAX_BOUNCES = 2,
    BALL_COUNT = 4
};

struct vector {
    double x, y, z;
};

struct ray {
    struct vector origin, direction;
};

struct ball {
    struct vector centre;
    double radius, brightness, mirror;
};

/* The floor is a ball too, a very large one. */
static const struct ball balls[BALL_COUNT] = {
    {{0, -1001, 5}, 1000, 0.45, 0},
    {{0, 0.3, 5}, 1.3, 1, 0.1},
    {{-2.7, -0.1, 5}, 0.9, 0.9, 0.4},
    {{2.3, -0.3, 4.2}, 0.7, 1, 0.2},
};
static const struct ball *const floor_ball = &balls[0];
static const struct vector lamp = {-5, 6, -1};
static const double lamp_width = 2;
static const double ambient_light = 0.1;
static const double surface_gap = 1e-4; /* keeps a ray from hitting the surface that it leaves */

static struct vector add_scaled(struct vector a, struct vector b, double scale)
{
    return (struct vector){a.x + b.x * scale, a.y + b.y * scale, a.z + b.z * scale};
}

static double dot(struct vector a, struct vector b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static struct vector direction_to(struct vector to, struct vector from)
{
    struct vector way = add_scaled(to, from, -1);
    return add_scaled((struct vector){0, 0, 0}, way, 1 / sqrt(dot(way, way)));
}

/* A repeatable random number between -0.5 and 0.5. */
static double jitter(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (double)state / UINT32_MAX - 0.5;
}

STEP static const struct ball *nearest_ball(const struct ray *ray, double *distance)
{
    const struct ball *nearest = NULL;
    *distance = INFINITY;
    for (const struct ball *ball = balls; ball < balls + BALL_COUNT; ball++) {
        struct vector to_centre = add_scaled(ball->centre, ray->origin, -1);
        double along = dot(to_centre, ray->direction);
        double depth_squared = ball->radius * ball->radius - dot(to_centre, to_centre) + along * along;
        if (depth_squared < 0)
            continue;
        double entry = along - sqrt(depth_squared);
        if (entry > surface_gap && entry < *distance) {
            *distance = entry;
            nearest = ball;
        }
    }
    return nearest;
}

/* The share of the lamp that can be seen from a point. */
STEP static double soft_shadow(struct vector point)
{
    int visible = 0;
    for (int i = 0; i < SHADOW_RAYS; i++) {
        struct vector spot = add_scaled(lamp, (struct vector){jitter(), jitter(), jitter()}, lamp_width);
        struct ray ray = {point, direction_to(spot, point)};
        double distance;
        visible += nearest_ball(&ray, &distance) == NULL;
    }
    return (double)visible / SHADOW_RAYS;
}

STEP static double shade(const struct ball *ball, struct vector point, struct vector normal)
{
    bool dark_tile = ball == floor_ball && (lround(point.x) + lround(point.z)) % 2 != 0;
    double facing = fmax(0, dot(normal, direction_to(lamp, point)));
    double light = ambient_light + (1 - ambient_light) * facing * soft_shadow(point);
    return light * ball->brightness * (dark_tile ? 0.4 : 1);
}

STEP static double trace_ray(const struct ray *ray, int bounces)
{
    double distance;
    const struct ball *ball = nearest_ball(ray, &distance);
    if (!ball)
        return 0;
    struct vector point = add_scaled(ray->origin, ray->direction, distance);
    struct vector normal = direction_to(point, ball->centre);
    double light = shade(ball, point, normal);
    if (ball->mirror == 0 || bounces == MAX_BOUNCES)
        return light;
    struct ray reflection = {point, add_scaled(ray->direction, normal, -2 * dot(ray->direction, normal))};
    return light * (1 - ball->mirror) + trace_ray(&reflection, bounces + 1) * ball->mirror;
}

STEP static double render_pixel(int column, int row)
{
    const struct vector eye = {0, 0.4, -1};
    double sum = 0;
    for (int i = 0; i < RAYS_PER_PIXEL; i++) {
        /* A character is about twice as high as it is wide. */
        struct vector target = {(column + jitter() - COLUMNS / 2.0) / COLUMNS * 1.3,
                                (ROWS / 2.0 - row + jitter()) / COLUMNS * 2.6 + 0.3, 0};
        struct ray ray = {eye, direction_to(target, eye)};
        sum += trace_ray(&ray, 0);
    }
    return sum / RAYS_PER_PIXEL;
}

STEP static void render_picture(void)
{
    static const char shades[] = " .:-=+*#%@";
    const double brightest = sizeof shades - 2;
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++)
            putchar(shades[lround(fmin(1, render_pixel(column, row)) * brightest)]);
        putchar('\n');
    }
}

int main(void)
{
    render_picture();
    return 0;
}
