# Tests, checks, fuzzing and benchmarks. Included by the Makefile.
PYTHON := $(PYTHON_ENV)/bin/python
SANITIZED := OUT=build/asan \
	CFLAGS='-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all'
FUZZING := OUT=build/fuzz CC=clang \
	CFLAGS='-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
PYTEST_FLAGS ?= --numprocesses 5
INTEROP_FLAGS ?= --numprocesses 2 --dist loadfile tests/interop tests/e2e
CLANG_FORMAT := $(firstword $(wildcard $(PYTHON_ENV)/bin/clang-format) clang-format-14)
CLANG_TIDY := $(firstword $(wildcard $(PYTHON_ENV)/bin/clang-tidy) clang-tidy-14)

UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/unit/%,$(wildcard tests/unit/*_test.c))
FUZZERS := $(patsubst tests/fuzz/%.c,$(OUT)/fuzzers/%,$(wildcard tests/fuzz/*_fuzz.c))
PRELOADS := $(patsubst tests/preload/%.c,build/preload/%.so,$(wildcard tests/preload/*.c))
TEST_SUPPORT := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/support/*.c))
CORE_OBJECTS := $(filter $(foreach job,model routing core intake loading operator dispatch,$(OUT)/obj/state/$(job)/%),$(OBJECTS))
SIM_OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/sim/*.c)) $(CORE_OBJECTS) \
	$(filter $(OUT)/obj/base/% $(OUT)/obj/state/ledger/%,$(OBJECTS))
HISTORIES ?= 4000
C_FILES = $(shell find base state fs ingest tools packaging tests -name '*.[ch]' 2>/dev/null)
SCRIPTS = .ci/run $(shell find packaging tests -name '*.sh')

.PHONY: test unit sim sim-old-bugs e2e interop interop-tests can-mount sanitized lint format fuzz fuzzers soak bench
test: can-mount
	@$(MAKE) lint
	@$(MAKE) $(SANITIZED) unit sim
	@$(MAKE) $(SANITIZED) e2e

interop: can-mount
	@$(MAKE) $(SANITIZED) interop-tests

can-mount:
	@tests/can_mount.sh

# `make sanitized GOAL=unit` makes any goal under ASan and UBSan, in build/asan.
sanitized:
	@$(MAKE) $(SANITIZED) $(GOAL)

unit: $(UNIT_TESTS) $(CORE_OBJECTS)
	@tests/check_core.sh $(filter-out %/compile.o,$(CORE_OBJECTS))
	@for test in $(UNIT_TESTS); do $(RUN) $$test || exit 1; done

# Two halves, for two cores. Then a tenth again on each, with long work in small slices.
sim: $(OUT)/sim
	$(if $(SEED),$< $(SEED),@$< 1 $$(($(HISTORIES) / 2)) & $< $$(($(HISTORIES) / 2 + 1)) $$(($(HISTORIES) / 2)) && wait $$!)
	$(if $(SEED),,@SIM_SLICE=1 $< 1 $$(($(HISTORIES) / 10)) & SIM_SLICE=2 $< 1 $$(($(HISTORIES) / 10)) && wait $$!)

sim-old-bugs: $(SIM_OBJECTS)
	@COMPILE='$(CC) $(filter-out -DLANDFS_VERSION%,$(SOURCE_FLAGS)) $(CFLAGS) $(LDFLAGS)' LIBRARIES='$(LIBRARIES)' \
		$(PYTHON) tests/sim/old_bugs.py $^

e2e: can-mount $(OUT)/landfs $(GENERATED) $(PRELOADS)
	LANDFS=$(OUT)/landfs $(PYTHON) -m pytest -q $(PYTEST_FLAGS)

# Whole files go to one process, so that a file's engine starts once.
interop-tests: $(OUT)/landfs $(PRELOADS)
	LANDFS=$(OUT)/landfs $(PYTHON) -m pytest -q -m 'interop and not soak' $(INTEROP_FLAGS)

# loadgroup hands the tests out one at a time and in order, so the processes end together.
soak: can-mount $(OUT)/landfs $(PRELOADS) deb
	@$(MAKE) sim sim-old-bugs HISTORIES=1000000
	LANDFS=$(OUT)/landfs $(PYTHON) -m pytest -q -m soak --timeout 7200 --dist loadgroup $(PYTEST_FLAGS)

bench: $(OUT)/landfs
	LANDFS=$(OUT)/landfs $(BENCH_ENV)/bin/python tests/bench/run.py $(BENCH_FLAGS)

fuzz: $(OUT)/landfs fuzzers
	LANDFS=$(OUT)/landfs $(PYTHON) tests/fuzz/run.py $(FUZZ_FLAGS)

fuzzers:
	@$(MAKE) $(FUZZING) $(FUZZERS:$(OUT)/%=build/fuzz/%)

$(OUT)/libsupport.a: $(TEST_SUPPORT)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o $(OUT)/libsupport.a $(OUT)/liblandfs.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LIBRARIES) -o $@

$(OUT)/sim: $(SIM_OBJECTS)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(OUT)/fuzzers/%: $(OUT)/obj/tests/fuzz/%.o $(OUT)/libsupport.a $(OUT)/liblandfs.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

build/preload/%.so: tests/preload/%.c
	@mkdir -p $(@D)
	@$(CC) $(SOURCE_FLAGS) -O2 -shared -fPIC $< -o $@

format:
	$(CLANG_FORMAT) -i $(C_FILES)
	$(PYTHON) -m ruff format -q .

lint: $(patsubst %.c,build/tidy/%.ok,$(filter %.c,$(C_FILES)))
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	tests/check_includes.sh
	@shellcheck $(SCRIPTS)
	$(PYTHON) -m ruff check -q .
	$(PYTHON) -m ruff format -q --check .
	@find packaging -name '*.py' | xargs -r $(PYTHON) -m mypy

build/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	@$(CLANG_TIDY) --quiet $< -- $(SOURCE_FLAGS) 2>$@.log || { cat $@.log; exit 1; }
	@touch $@
