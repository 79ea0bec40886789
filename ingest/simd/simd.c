#include "ingest/simd/simd.h"

enum simd_level simd_level;

__attribute__((constructor)) static void choose_level(void) {
    bool refused = g_strcmp0(g_getenv("LANDFS_SIMD"), "plain") == 0;
    simd_level = !refused && vector_supported() ? SIMD_VECTOR : SIMD_PLAIN;
}
