#include "ingest/simd/simd.h"

enum simd_level simd_level;
simd_eight_places simd_places_of[256];

__attribute__((constructor)) static void choose_level(void) {
    bool refused = g_strcmp0(g_getenv("LANDFS_SIMD"), "plain") == 0;
    simd_level = !refused && vector_supported() ? SIMD_VECTOR : SIMD_PLAIN;
}

__attribute__((constructor)) static void list_places(void) {
    for (unsigned byte = 0; byte < 256; byte++)
        for (unsigned bit = 0, count = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                simd_places_of[byte][count++] = bit;
}
