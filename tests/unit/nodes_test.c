#include "fs/nodes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum { MOST_IDLE = 4, SOME_FD = 7 };

static int set_up(void **state) {
    *state = nodes_new(&(struct stat){.st_ino = 1, .st_mode = S_IFDIR}, MOST_IDLE);
    nodes_expect_writeback(*state);
    return 0;
}

static int tear_down(void **state) {
    nodes_free(*state);
    return 0;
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
    uint64_t idle[MOST_IDLE + 1];
    for (int i = 0; i <= MOST_IDLE; i++)
        idle[i] = enter(*state, directory, (char[]){(char)('0' + i), 0}, 10 + i, S_IFREG);
    assert_path(*state, idle[0], NULL);
    assert_path(*state, idle[1], "d/1");
    assert_path(*state, open, "d/open");
}

static void a_size_that_the_kernel_does_not_know_retires_the_node(void **state) {
    uint64_t file = enter(*state, ROOT_NODE, "a", 2, S_IFREG);
    struct stat grown = {.st_ino = 2, .st_mode = S_IFREG, .st_size = 5};
    assert_int_equal(nodes_opened(*state, file, SOME_FD, true), 0);
    nodes_wrote(*state, file, 5, false);
    assert_false(nodes_closed(*state, file, SOME_FD, true));
    assert_int_equal(nodes_confirm(*state, file, &grown, USE_OPEN), 0);
    grown.st_size++;
    assert_int_equal(nodes_confirm(*state, file, &grown, USE_REFER), 0);
    assert_int_equal(nodes_confirm(*state, file, &grown, USE_OPEN), -ESTALE);
    assert_path(*state, file, NULL);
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
        WITH_TABLE(a_size_that_the_kernel_does_not_know_retires_the_node),
        WITH_TABLE(directories_that_were_moved_into_each_other_end_the_walk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
