#include "pmu/device_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/cursor.h"
#include "base/system.h"
#include "base/text.h"

enum {
    CELL_SIZE = 4,
    PROPERTY_SIZE = 1024,
    DEEPEST_NODE = 5, /* the AM335x has its PMU at depth 4 */
    GIC_SPI = 0,
    GIC_PPI = 1,
    GIC_CELLS = 3,
    GIC_CELLS_WITH_PARTITION = 4,
    TRIGGER_MASK = 0xf
};

struct property {
    char bytes[PROPERTY_SIZE + 1]; /* with a NUL after them */
    size_t size;
};

static bool read_property(int node, const char *name, struct property *property)
{
    WISP_SCOPED_FD fd = openat(node, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : wisp_read_fully(fd, property->bytes, PROPERTY_SIZE);
    property->size = (size_t)WISP_MAX(size, 0);
    property->bytes[property->size] = '\0';
    return size >= 0;
}

static uint32_t cell(const struct property *property, size_t index)
{
    struct wisp_cursor cursor =
        wisp_cursor_over((struct wisp_bytes){(const uint8_t *)property->bytes, property->size}, true);
    wisp_skip(&cursor, index * CELL_SIZE);
    return (uint32_t)wisp_take(&cursor, CELL_SIZE);
}

/* Rockchip, Exynos and Dove call their power unit "pmu" too, and caches and buses have PMUs of their own. */
static bool names_cpu_pmu(const char *compatible)
{
    static const char *const cores[] = {"arm,cortex-", "arm,arm11",     "arm,armv8-",     "arm,neoverse-",    "arm,c1-",
                                        "qcom,krait",  "qcom,scorpion", "nvidia,denver",  "nvidia,carmel",    "apple,",
                                        "apm,potenza", "brcm,vulcan",   "cavium,thunder", "samsung,mongoose", "riscv,"};
    for (size_t i = 0; i < WISP_COUNT_OF(cores); i++)
        if (wisp_starts_with(compatible, cores[i]))
            return strstr(compatible, "pmu");
    return false;
}

static bool has_cpu_pmu(const struct property *compatible)
{
    for (size_t at = 0; at < compatible->size; at += strlen(compatible->bytes + at) + 1)
        if (names_cpu_pmu(compatible->bytes + at))
            return true;
    return false;
}

/* How many GIC interrupts the property holds, if each takes `stride` cells and starts after `skip` of them; else 0. */
static unsigned count_gic_interrupts(const struct property *interrupts, size_t skip, size_t stride)
{
    size_t cells = interrupts->size / CELL_SIZE;
    if (cells % stride != 0)
        return 0;
    for (size_t at = skip; at < cells; at += stride) {
        uint32_t trigger = cell(interrupts, at + 2) & TRIGGER_MASK;
        if (cell(interrupts, at) > GIC_PPI || (trigger & (trigger - 1)) != 0)
            return 0;
    }
    return (unsigned)(cells / stride);
}

/* A GIC is known by the shape of its cells: finding the controller's own node would take a walk of the whole tree. */
static void read_interrupts(int node, struct wisp_pmu_node *pmu)
{
    struct property interrupts;
    size_t phandles = read_property(node, "interrupts-extended", &interrupts) ? 1 : 0;
    if (!phandles)
        read_property(node, "interrupts", &interrupts);
    if (interrupts.size == 0)
        return;
    unsigned count = count_gic_interrupts(&interrupts, phandles, phandles + GIC_CELLS);
    if (count == 0)
        count = count_gic_interrupts(&interrupts, phandles, phandles + GIC_CELLS_WITH_PARTITION);
    if (count == 0) {
        pmu->interrupts = WISP_INTERRUPT_OTHER;
    } else if (cell(&interrupts, phandles) == GIC_SPI) {
        pmu->interrupts = WISP_INTERRUPT_LINES;
        pmu->line_count = count;
    } else {
        pmu->interrupts = WISP_INTERRUPT_PRIVATE;
    }
}

static void read_node(int node, const char *path, struct wisp_device_tree *tree)
{
    struct property property;
    if (tree->pmu_count == WISP_MAX_PMU_NODES || !read_property(node, "compatible", &property) ||
        !has_cpu_pmu(&property))
        return;
    struct wisp_pmu_node *pmu = &tree->pmus[tree->pmu_count++];
    wisp_copy_text(pmu->path, sizeof(pmu->path), path);
    wisp_copy_text(pmu->compatible, sizeof(pmu->compatible), property.bytes);
    pmu->is_disabled = read_property(node, "status", &property) && !wisp_starts_with(property.bytes, "ok");
    pmu->has_secure_access = read_property(node, "secure-reg-access", &property);
    read_property(node, "interrupt-affinity", &property);
    pmu->affinity_count = (unsigned)(property.size / CELL_SIZE);
    read_interrupts(node, pmu);
}

static bool is_usual_place(const char *name, unsigned depth)
{
    return strstr(name, "pmu") || (depth == 1 && (wisp_starts_with(name, "soc") || strcmp(name, "cpus") == 0));
}

/* `depth` is that of the nodes inside `name`. */
static void search(int parent, const char *name, const char *path, unsigned depth, bool everywhere,
                   struct wisp_device_tree *tree)
{
    WISP_SCOPED_FD node = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = node < 0 ? NULL : fdopendir(node);
    if (!entries)
        return;
    read_node(wisp_take_fd(&node), path, tree);
    for (const struct dirent *entry; depth <= DEEPEST_NODE && (entry = readdir(entries));) {
        if (entry->d_name[0] == '.' || entry->d_type == DT_REG || !(everywhere || is_usual_place(entry->d_name, depth)))
            continue;
        char inner[WISP_NODE_TEXT_SIZE + sizeof(entry->d_name)];
        snprintf(inner, sizeof(inner), "%.63s/%s", path, entry->d_name);
        search(dirfd(entries), entry->d_name, inner, depth + 1, everywhere, tree);
    }
    closedir(entries);
}

static int compare_paths(const void *one, const void *other)
{
    return strcmp(((const struct wisp_pmu_node *)one)->path, ((const struct wisp_pmu_node *)other)->path);
}

void wisp_device_tree_read(const char *folder, struct wisp_device_tree *tree)
{
    memset(tree, 0, sizeof(*tree));
    WISP_SCOPED_FD root = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct property property;
    /* A kernel that was booted by ACPI has a stub of a tree, with no compatible. */
    tree->exists = root >= 0 && read_property(root, "compatible", &property);
    if (!tree->exists)
        return;
    for (size_t i = 0; i + 1 < property.size; i++)
        if (property.bytes[i] == '\0')
            property.bytes[i] = ' ';
    wisp_copy_text(tree->compatible, sizeof(tree->compatible), property.bytes);
    read_property(root, "model", &property);
    wisp_copy_text(tree->model, sizeof(tree->model), property.bytes);
    tree->has_hypervisor = faccessat(root, "hypervisor", F_OK, 0) == 0 || strstr(tree->compatible, "dummy-virt");

    search(root, ".", "", 1, false, tree);
    if (tree->pmu_count == 0)
        search(root, ".", "", 1, true, tree);
    qsort(tree->pmus, tree->pmu_count, sizeof(*tree->pmus), compare_paths);
}
