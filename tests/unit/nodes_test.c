#include "fs/nodes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <unistd.h>

#include <cmocka.h>

enum { MAX_IDLE = 4, SOME_FD = 7 };

static int records_fd;
static struct shared *shared;

static void take_up(void **state) {
    shared = shared_map(records_fd);
    *state = nodes_new(shared, &(struct stat){.st_ino = 1, .st_mode = S_IFDIR}, MAX_IDLE);
}

static void let_go(void **state) {
    nodes_free(*state);
    shared_unmap(shared);
}

static int set_up(void **state) {
    struct error err;
    records_fd = shared_create(&err);
    take_up(state);
    return 0;
}

static int tear_down(void **state) {
    let_go(state);
    return close(records_fd);
}

static uint64_t enter(struct nodes *nodes, uint64_t parent, const char *name, ino_t inode, mode_t type) {
    return nodes_enter(nodes, parent, name, &(struct stat){.st_ino = inode, .st_mode = type, .st_nlink = 2}, false);
}

static void assert_path(struct nodes *nodes, uint64_t id, const char *path) {
    struct location at;
    assert_int_equal(nodes_locate(nodes, id, &at), path ? 0 : -ESTALE);
    if (path)
        assert_string_equal(at.path, path);
}

static void a_hard_link_outlives_the_directory_of_its_latest_name(void **state) {
    uint64_t directory = enter(*state, ROOT_NODE, "d", 2, S_IFDIR), file = enter(*state, ROOT_NODE, "a", 3, S_IFREG);
    assert_int_equal(enter(*state, directory, "b", 3, S_IFREG), file);
    assert_path(*state, file, "d/b");
    nodes_forget(*state, directory, 1);
    assert_path(*state, file, "a");
    nodes_forget(*state, file, 1);
    assert_path(*state, file, "a");
    nodes_forget(*state, file, 1);
    assert_path(*state, file, NULL);
}

static void a_reused_inode_number_gets_a_new_node(void **state) {
    uint64_t old = enter(*state, ROOT_NODE, "a", 2, S_IFREG);
    nodes_unlinked(*state, ROOT_NODE, "a", true);
    assert_int_not_equal(enter(*state, ROOT_NODE, "a", 2, S_IFREG), old);
}

static void only_idle_files_are_dropped_to_bound_the_table(void **state) {
    uint64_t directory = enter(*state, ROOT_NODE, "d", 2, S_IFDIR), open = enter(*state, directory, "open", 3, S_IFREG);
    assert_int_equal(nodes_opened(*state, open, SOME_FD, true), 0);
    uint64_t idle[MAX_IDLE + 1];
    for (int i = 0; i <= MAX_IDLE; i++)
        idle[i] = enter(*state, directory, (char[]){(char)('0' + i), 0}, 10 + i, S_IFREG);
    assert_path(*state, idle[0], NULL);
    assert_path(*state, idle[1], "d/1");
    assert_path(*state, open, "d/open");
}

static void the_next_keeper_finds_every_node_as_it_was(void **state) {
    enum { COUNT = 10000 };
    g_autofree char *long_name = g_strnfill(LONGEST_NAME, 'x');
    uint64_t gone = enter(*state, ROOT_NODE, "gone", 2, S_IFREG),
             named = enter(*state, ROOT_NODE, long_name, 3, S_IFREG);
    nodes_unlinked(*state, ROOT_NODE, "gone", true);
    g_autofree uint64_t *ids = g_new(uint64_t, COUNT);
    char name[16];
    for (int i = 0; i < COUNT; i++) {
        g_snprintf(name, sizeof name, "%d", i);
        ids[i] = enter(*state, ROOT_NODE, name, 10 + i, S_IFDIR);
    }
    nodes_forget(*state, ids[0], 1);
    let_go(state);
    take_up(state);
    assert_path(*state, named, long_name);
    assert_path(*state, ids[0], NULL);
    assert_true(enter(*state, ROOT_NODE, "gone", 2, S_IFREG) > MAX(gone, ids[COUNT - 1]));
    for (int i = 1; i < COUNT; i++) {
        g_snprintf(name, sizeof name, "%d", i);
        assert_path(*state, ids[i], name);
        assert_int_equal(enter(*state, ROOT_NODE, name, 10 + i, S_IFDIR), ids[i]);
    }
}

static void an_exchange_that_is_noted_twice_happens_once(void **state) {
    uint64_t a = enter(*state, ROOT_NODE, "a", 2, S_IFREG), b = enter(*state, ROOT_NODE, "b", 3, S_IFREG);
    struct intent_record exchange = {.parent = ROOT_NODE,
                                     .new_parent = ROOT_NODE,
                                     .node = a,
                                     .other_node = b,
                                     .exchange = true,
                                     .name = "a",
                                     .new_name = "b"};
    nodes_renamed(*state, &exchange);
    nodes_renamed(*state, &exchange);
    assert_path(*state, a, "b");
    assert_path(*state, b, "a");
}

static void records_of_another_version_are_refused(void **state) {
    (void)state;
    struct error err;
    assert_int_equal(shared_check(records_fd, &err), 0);
    shared_mount(shared)->version++;
    assert_int_equal(shared_check(records_fd, &err), -EPROTO);
}

static void directories_that_were_moved_into_each_other_end_the_walk(void **state) {
    uint64_t outer = enter(*state, ROOT_NODE, "a", 2, S_IFDIR), inner = enter(*state, outer, "b", 3, S_IFDIR);
    enter(*state, inner, "a", 2, S_IFDIR);
    struct location at;
    assert_int_equal(nodes_locate(*state, inner, &at), -ENAMETOOLONG);
}

#define WITH_TABLE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_TABLE(a_hard_link_outlives_the_directory_of_its_latest_name),
        WITH_TABLE(a_reused_inode_number_gets_a_new_node),
        WITH_TABLE(only_idle_files_are_dropped_to_bound_the_table),
        WITH_TABLE(the_next_keeper_finds_every_node_as_it_was),
        WITH_TABLE(an_exchange_that_is_noted_twice_happens_once),
        WITH_TABLE(records_of_another_version_are_refused),
        WITH_TABLE(directories_that_were_moved_into_each_other_end_the_walk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
