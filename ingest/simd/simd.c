#include "ingest/simd/simd.h"

enum simd_level simd_level;
simd_eight_places simd_places_of[256];

__attribute__((constructor)) static void choose_level(void) {
    const char *most = g_getenv("LANDFS_SIMD");
    if (g_strcmp0(most, "plain") != 0 && vector_supported())
        simd_level = g_strcmp0(most, "vector") != 0 && wide_supported() ? SIMD_WIDE : SIMD_VECTOR;
}

__attribute__((constructor)) static void list_places(void) {
    for (unsigned byte = 0; byte < 256; byte++)
        for (unsigned bit = 0, count = 0; bit < 8; bit++)
            if (byte >> bit & 1)
                simd_places_of[byte][count++] = bit;
}
