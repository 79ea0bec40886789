#include "tests/sim/fiber.h"

#include <glib.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...) (void)0
#define __sanitizer_finish_switch_fiber(...) (void)0
#endif

enum { STACK_SIZE = 1 << 20, GUARD_SIZE = 1 << 16 };

/* One end of a switch. */
struct fiber_side {
    ucontext_t context;
    const void *stack;
    size_t stack_size;
    void *shadow; /* the sanitizer's */
};

struct fiber {
    struct fiber_side inside, outside;
    void (*function)(void *argument); /* NULL once it has returned */
    void *argument;
};

static GQueue idle_fibers; /* a history has many tasks, and a new stack is slow to touch */
static struct fiber *starting;

/* Not swapcontext, at which the address sanitizer warns and clears what it knows of the stack. */
static void jump(struct fiber_side *from, struct fiber_side *to) {
    volatile bool is_back = false;
    getcontext(&from->context);
    if (!is_back) {
        is_back = true;
        __sanitizer_start_switch_fiber(&from->shadow, to->stack, to->stack_size);
        setcontext(&to->context);
    }
    __sanitizer_finish_switch_fiber(from->shadow, &to->stack, &to->stack_size);
}

static void serve(void) {
    struct fiber *fiber = starting;
    __sanitizer_finish_switch_fiber(NULL, &fiber->outside.stack, &fiber->outside.stack_size);
    for (;;) {
        fiber_pause(fiber);
        fiber->function(fiber->argument);
        fiber->function = NULL;
    }
}

static void add_idle_fiber(void) {
    starting = g_new0(struct fiber, 1);
    char *memory = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, GUARD_SIZE, PROT_NONE) < 0)
        g_error("no memory for a stack");
    getcontext(&starting->inside.context);
    starting->inside.stack = starting->inside.context.uc_stack.ss_sp = memory + GUARD_SIZE;
    starting->inside.stack_size = starting->inside.context.uc_stack.ss_size = STACK_SIZE;
    makecontext(&starting->inside.context, serve, 0);
    fiber_resume(starting);
}

struct fiber *fiber_new(void (*function)(void *argument), void *argument) {
    if (idle_fibers.length == 0)
        add_idle_fiber();
    struct fiber *fiber = g_queue_pop_head(&idle_fibers);
    fiber->function = function;
    fiber->argument = argument;
    return fiber;
}

bool fiber_resume(struct fiber *fiber) {
    jump(&fiber->outside, &fiber->inside);
    if (!fiber->function)
        g_queue_push_head(&idle_fibers, fiber);
    return fiber->function;
}

void fiber_pause(struct fiber *fiber) {
    jump(&fiber->inside, &fiber->outside);
}
