#include "base/hash.h"

#include <pthread.h>

#define FNV_OFFSET_BASIS 2166136261U
#define FNV_PRIME 16777619U
#define CRC32_POLYNOMIAL 0xedb88320U

uint32_t wisp_hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint32_t hash = FNV_OFFSET_BASIS;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * FNV_PRIME;
    return hash;
}

static uint32_t crc_of_byte[UINT8_MAX + 1];

static void fill_crc_table(void)
{
    for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? CRC32_POLYNOMIAL : 0);
        crc_of_byte[byte] = crc;
    }
}

uint32_t wisp_crc32(uint32_t crc, const void *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_crc_table);

    const uint8_t *bytes = data;
    crc = ~crc;
    for (size_t i = 0; i < size; i++)
        crc = crc_of_byte[(crc ^ bytes[i]) & UINT8_MAX] ^ crc >> 8;
    return ~crc;
}
