#include "state/model/delivery.h"

enum { NUMBER_DIGITS = 13, TAG_DIGITS = 8, LONGEST_ENDING = 100 };
G_STATIC_ASSERT(NUMBER_DIGITS + 1 + TAG_DIGITS == DELIVERY_ID_LENGTH);

static void put_hex(char *out, uint64_t value, int digits) {
    for (; digits-- > 0; value >>= 4)
        out[digits] = "0123456789abcdef"[value & 15];
}

const char *delivery_id_for(int64_t number, uint32_t tag, struct arena *arena) {
    char *id = (char *)arena_bytes(arena, DELIVERY_ID_LENGTH + 1);
    put_hex(id, number, NUMBER_DIGITS);
    id[NUMBER_DIGITS] = '-';
    put_hex(id + NUMBER_DIGITS + 1, tag, TAG_DIGITS);
    id[DELIVERY_ID_LENGTH] = 0;
    return id;
}

int64_t delivery_number_of(const char *id) {
    char *end;
    int64_t number = g_ascii_strtoll(id, &end, 16);
    return number > 0 && end - id == NUMBER_DIGITS && (*end == '-' || !*end) ? number : 0;
}

char *name_with_id(const char *name, const char *id) {
    const char *dot = strchrnul(name + (*name != 0), '.');
    if (strlen(name) + strlen(id) < NAME_MAX)
        return g_strdup_printf("%.*s.%s%s", (int)(dot - name), name, id, dot);
    return g_strconcat(id, strlen(dot) < LONGEST_ENDING ? dot : "", NULL);
}

void delivery_enter(struct delivery *delivery, enum stage stage, const char *reason) {
    g_assert(stage_may_follow(delivery->stage, stage));
    delivery->stage = stage;
    delivery->reason = reason;
}

void delivery_renew(struct delivery *delivery) {
    if (delivery_is(delivery, STAGES(SETTLING) | STAGES(READY)) && !delivery->restless_since)
        delivery->restless_since = delivery->quiet_since;
    delivery->extent = EXTENT_WHOLE;
    delivery->order = ORDER_NONE;
    delivery->handed_over = delivery->restores_deleted = false;
    delivery->feed = delivery->glimpse = delivery->continues = delivery->processed_time = delivery->arrived_as = 0;
}

enum doubt doubt_after_append(enum doubt doubt) {
    return doubt == DOUBT_NONE || doubt == DOUBT_FAILED_JOB ? doubt : DOUBT_MENDED;
}

enum doubt doubt_after_edit(enum doubt doubt) {
    return doubt == DOUBT_NONE || doubt == DOUBT_FAILED_JOB ? DOUBT_NONE : DOUBT_MENDED;
}

bool delivery_is_worth_keeping(const struct delivery *delivery) {
    return delivery_is(delivery, STAGES_FAILED) ||
           (delivery->stage == STAGE_IN_DOUBT && delivery->doubt == DOUBT_INTERRUPTED && delivery->file.size > 0);
}

int compare_numbers(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}
