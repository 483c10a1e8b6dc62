/* Hashes for tables, which may change between releases unless noted, and the checksum of stored data. */
#pragma once

#include "base/util.h"

/* Built from 32-bit multiplications, which are cheap on every core. */
static inline uint32_t wisp_hash_pair(uint64_t first, uint64_t second)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it forgets that an argument was widened */
    uint32_t hash = (uint32_t)first * 0x9e3779b1U + (uint32_t)(first >> 32) * 0x85ebca77U +
                    (uint32_t)second * 0xc2b2ae3dU + (uint32_t)(second >> 32) * 0x27d4eb2fU;
    return hash ^ hash >> 15;
}

/* FNV-1a. The same on every machine and in every release. */
uint32_t wisp_hash_bytes(const void *data, size_t size);

/* The CRC-32 of zlib and of GNU debug links. Start with 0, and pass each result on to the next call. */
uint32_t wisp_crc32(uint32_t crc, const void *data, size_t size);
