# Installing and packaging. Included by the Makefile.
PREFIX ?= /usr/local
# mount(8) looks for its helpers only here.
HELPER_DIR ?= /sbin
ZSH_DIR ?= $(PREFIX)/share/zsh/site-functions
GENERATED := $(addprefix $(OUT)/generated/,landfs.1 landfs.conf.5 landfs.bash _landfs options.md)

$(OUT)/generate: $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard packaging/generate/*.c)) $(OUT)/liblandfs.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(OUT)/generated/%: $(OUT)/generate
	@mkdir -p $(@D)
	@$< $* >$@.new && mv $@.new $@

.PHONY: install deb docs
docs: $(OUT)/generated/options.md
	cp $< docs/options.md

define install_naming_program
	sed 's|@BINDIR@|$(PREFIX)/bin|' $(2) | install -D -m $(1) /dev/stdin $(DESTDIR)$(3)
endef

install: $(OUT)/landfs $(GENERATED)
	install -D -m 755 $(OUT)/landfs $(DESTDIR)$(PREFIX)/bin/landfs
	install -D -m 644 $(OUT)/generated/landfs.1 $(DESTDIR)$(PREFIX)/share/man/man1/landfs.1
	install -D -m 644 $(OUT)/generated/landfs.conf.5 $(DESTDIR)$(PREFIX)/share/man/man5/landfs.conf.5
	install -D -m 644 packaging/mount.landfs.8 $(DESTDIR)$(PREFIX)/share/man/man8/mount.landfs.8
	install -D -m 644 $(OUT)/generated/landfs.bash $(DESTDIR)$(PREFIX)/share/bash-completion/completions/landfs
	install -D -m 644 $(OUT)/generated/_landfs $(DESTDIR)$(ZSH_DIR)/_landfs
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/landfs/examples packaging/example.* $(wildcard packaging/*.py)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/landfs/docs docs/*
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/doc/landfs README.md CHANGELOG.md
	install -D -m 644 packaging/landfs.sysusers $(DESTDIR)$(PREFIX)/lib/sysusers.d/landfs.conf
	$(call install_naming_program,644,packaging/landfs@.service,$(or $(UNIT_DIR),$(PREFIX)/lib/systemd/system)/landfs@.service)
	$(if $(HELPER_DIR),$(call install_naming_program,755,packaging/mount.landfs.sh,$(HELPER_DIR)/mount.landfs))

# Built from a copy, since dpkg wants debian/ at the top of the tree and writes beside it.
deb:
	rm -rf build/deb build/landfs_*.deb
	mkdir -p build/deb/landfs
	cp -r Makefile *.md LICENSE base state fs ingest tools packaging tests docs packaging/debian build/deb/landfs
	cd build/deb/landfs && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	cp build/deb/landfs_*.deb build/
