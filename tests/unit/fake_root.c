#include "fake_root.h"

#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#define TEMPLATE "/tmp/wisprof-root-XXXXXX"

enum {
    OPEN_FOLDERS = 8
};

char fake_root[sizeof(TEMPLATE)];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int make_root(void **unused __attribute__((unused)))
{
    memcpy(fake_root, TEMPLATE, sizeof(TEMPLATE));
    return !mkdtemp(fake_root);
}

int remove_root(void **unused __attribute__((unused)))
{
    return nftw(fake_root, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

void append_bytes_to(const char *name, struct wisp_bytes bytes)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", fake_root, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = MUST(fopen(path, "ae"));
    assert_int_equal(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    assert_int_equal(fclose(file), 0);
}

void append_to(const char *name, const char *text)
{
    append_bytes_to(name, (struct wisp_bytes){(const uint8_t *)text, strlen(text)});
}
