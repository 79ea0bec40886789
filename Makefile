# `make` builds build/landfs. CONTRIBUTING.md describes the other targets.
VERSION := 0.2.0
OUT ?= build
PYTHON_ENV ?= build/python
BENCH_ENV ?= build/peers
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
WERROR ?= -Werror
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += --jobs=$(shell nproc) --no-print-directory
endif

# The libraries are looked up while this file is read, so the goals beside `setup` run in a second make, after it.
ifneq ($(filter setup,$(MAKECMDGOALS)),)
LATER_GOALS := $(filter-out setup,$(MAKECMDGOALS))
.PHONY: setup $(LATER_GOALS)
setup:
	@$(if $(filter test interop e2e soak,$(LATER_GOALS)),tests/can_mount.sh)
	@packaging/setup.sh $(filter deb fuzz,$(LATER_GOALS)) \
		$(if $(filter-out all demo install deb bench,$(LATER_GOALS)),test=$(PYTHON_ENV)) \
		$(if $(filter interop,$(LATER_GOALS)),interop=$(PYTHON_ENV)) \
		$(if $(filter soak,$(LATER_GOALS)),soak=$(PYTHON_ENV)) $(if $(filter bench,$(LATER_GOALS)),bench=$(BENCH_ENV))
	@$(if $(LATER_GOALS),$(MAKE) $(LATER_GOALS))
$(LATER_GOALS): setup
	@:
else

# By their names in pkg-config, each with the oldest version that landfs has been run on.
LEAST_VERSIONS := glib-2.0:2.68 fuse3:3.10 sqlite3:3.34 libcjson:1.7.14 libxxhash:0.8 libpcre2-8:10.36 expat:2.4 \
	snappy:1.1.8 libzstd:1.4.8 liblz4:1.9.3 zlib libisal:2.30 liblzma:5.2.5 libbrotlidec:1.0.9 lzo2 libarchive:3.4 \
	libcrypto:3 libcurl:7.74 libmicrohttpd:0.9.72 libsystemd
PACKAGES := $(foreach wanted,$(LEAST_VERSIONS),$(firstword $(subst :, ,$(wanted))))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
SOURCE_FLAGS := -std=c17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DFUSE_USE_VERSION=314 -DPCRE2_CODE_UNIT_WIDTH=8 \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68 \
	-DLANDFS_VERSION='"$(VERSION)"' -iquote . $(WARNINGS) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(PACKAGES)))
LIBRARIES := -Wl,--as-needed $(shell $(PKG_CONFIG) --silence-errors --libs $(PACKAGES)) -lbz2 -lm -pthread

MAIN := tools/main.c
SOURCES := $(filter-out $(MAIN),$(sort $(shell find base state fs ingest tools -name '*.c' 2>/dev/null)))
OBJECTS := $(SOURCES:%.c=$(OUT)/obj/%.o)

.PHONY: all clean demo libraries
.SECONDARY:
all: $(OUT)/landfs

libraries:
	@PKG_CONFIG='$(PKG_CONFIG)' packaging/libraries.sh $(LEAST_VERSIONS)

# The version and the flags are in this file.
$(OUT)/obj/%.o: %.c Makefile | libraries
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(OUT)/liblandfs.a: $(OBJECTS)
	@rm -f $@
	@$(AR) rcsT $@ $^

$(OUT)/landfs: $(OUT)/obj/$(MAIN:.c=.o) $(OUT)/liblandfs.a
	@echo "LINK $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

demo: all
	@packaging/demo.sh $(OUT)/landfs

clean:
	rm -rf $(filter-out $(PYTHON_ENV) $(BENCH_ENV),$(wildcard $(OUT)/*))

include packaging/packaging.mk
include tests/tests.mk
-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
endif
