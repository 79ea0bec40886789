#include "base/wire.h"

#include "base/io.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>

#include <cmocka.h>

enum { TEXTS = 3000, LONGEST = 200000 };

struct texts {
    size_t count;
    const char **items;
};

struct sender {
    int channel;
    struct texts texts;
};

static void describe_texts(struct wire *wire, void *message) {
    struct texts *texts = message;
    WIRE_ARRAY(wire, texts->items, texts->count, wire_text);
}

/* Of every length, so that values straddle the pieces in every way. One is longer than several pieces. */
static struct texts make_texts(size_t count, struct arena *arena) {
    struct texts texts = {count, arena_alloc(arena, count * sizeof(char *))};
    for (size_t i = 1; i < count; i++) {
        g_autofree char *text = g_strnfill(i == TEXTS / 2 ? LONGEST : i - 1, (char)('a' + i % 26));
        texts.items[i] = arena_strdup(arena, text);
    }
    return texts;
}

static void *send_twice(void *context) {
    struct sender *sender = context;
    struct error err;
    int rc = wire_send(sender->channel, describe_texts, &sender->texts, &err);
    return GINT_TO_POINTER(rc < 0 ? rc : wire_send(sender->channel, describe_texts, &sender->texts, &err));
}

static void long_messages_arrive_whole_and_apart(G_GNUC_UNUSED void **state) {
    AUTO_ARENA arena = {0};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    struct sender sender = {ends[0], make_texts(TEXTS, &arena)};
    GThread *thread = g_thread_new("sender", send_twice, &sender);
    for (int message = 0; message < 2; message++) {
        struct texts got = {0};
        struct error err;
        assert_int_equal(wire_receive(ends[1], describe_texts, &got, &arena, &err), 0);
        assert_int_equal(got.count, TEXTS);
        for (size_t i = 0; i < TEXTS; i++)
            assert_int_equal(g_strcmp0(got.items[i], sender.texts.items[i]), 0);
    }
    assert_null(g_thread_join(thread));
    io_close(&ends[0]);
    io_close(&ends[1]);
}

/* From a sender that then goes away. */
static int receive_bytes(const uint8_t *bytes, size_t size) {
    AUTO_ARENA arena = {0};
    struct error err;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    AUTO_FD receiver = ends[1];
    assert_int_equal(send(ends[0], bytes, size, 0), size);
    io_close(&ends[0]);
    return wire_receive(receiver, describe_texts, &(struct texts){0}, &arena, &err);
}

static void a_message_that_is_cut_or_misstates_its_length_is_refused(G_GNUC_UNUSED void **state) {
    AUTO_ARENA arena = {0};
    struct texts texts = make_texts(6, &arena);
    struct error err;
    uint8_t bytes[256] = {0};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(wire_send(ends[0], describe_texts, &texts, &err), 0);
    size_t size = (size_t)recv(ends[1], bytes, sizeof bytes, 0);
    io_close(&ends[1]);
    assert_int_equal(wire_send(ends[0], describe_texts, &texts, &err), -EPIPE);
    io_close(&ends[0]);
    for (size_t kept = 0; kept <= size; kept++)
        assert_int_equal(receive_bytes(bytes, kept), kept < size ? -EPIPE : 0);
    for (uint64_t stated = 0, actual = size - sizeof stated; stated < actual + 4; stated++) {
        memcpy(bytes, &stated, sizeof stated);
        assert_int_equal(receive_bytes(bytes, sizeof bytes), stated == actual ? 0 : -EPROTO);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_messages_arrive_whole_and_apart),
        cmocka_unit_test(a_message_that_is_cut_or_misstates_its_length_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
