#include "tools/mount_settings.h"

#include "base/io.h"

#include <sys/mman.h>
#include <unistd.h>

/* A GVariant: the file's name or "", its bytes, and the overrides. Later releases read it. */
#define PACKED_TYPE "(ayayaay)"

void mount_settings_of(const struct invocation *call, struct mount_settings *settings) {
    *settings = (struct mount_settings){g_strdup(call->config_file), g_strdupv((char **)call->overrides),
                                        config_ref(call->config)};
}

void mount_settings_free(struct mount_settings *settings) {
    g_free(settings->file);
    g_strfreev(settings->overrides);
    config_unref(settings->config);
}

int mount_settings_pack(const struct mount_settings *settings, struct error *err) {
    const struct buf *text = &settings->config->text;
    g_autoptr(GVariant) packed = g_variant_ref_sink(
        g_variant_new("(^ay@ay^aay)", settings->file ? settings->file : "",
                      g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, text->data, text->len, 1), settings->overrides));
    AUTO_FD fd = memfd_create("landfs-settings", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "cannot keep the settings");
    TRY(io_write_all(fd, (struct span){g_variant_get_data(packed), g_variant_get_size(packed)}, "the settings", err));
    return io_steal(&fd);
}

int mount_settings_unpack(int fd, bool afresh, struct mount_settings *settings, struct error *err) {
    size_t size = MAX(lseek(fd, 0, SEEK_END), 1);
    g_autofree void *bytes = g_malloc(size);
    TRY(io_read_at(fd, 0, bytes, size, "the mount's settings", err));
    g_autoptr(GVariant) packed =
        g_variant_ref_sink(g_variant_new_from_data(G_VARIANT_TYPE(PACKED_TYPE), bytes, size, false, NULL, NULL));
    g_autoptr(GVariant) text = NULL;
    g_variant_get(packed, "(^ay@ay^aay)", &settings->file, &text, &settings->overrides);
    if (!*settings->file)
        g_clear_pointer(&settings->file, g_free);
    const char *const *overrides = (const char *const *)settings->overrides;
    if (afresh)
        return config_read(settings->file, overrides, &settings->config, err);
    return config_parse(settings->file, (struct span){g_variant_get_data(text), g_variant_get_size(text)}, overrides,
                        &settings->config, err);
}
