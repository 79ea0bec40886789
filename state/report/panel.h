/* An aligned table that fits the terminal: the widest columns are cut first, and then the last ones are left out. */
#pragma once

#include "state/report/page.h"

enum panel_fit {
    PANEL_TEXT,   /* cut at its end */
    PANEL_PATH,   /* cut at its start */
    PANEL_WHOLE,  /* never cut */
    PANEL_NUMBER, /* never cut, and set to the right */
};

struct panel;

struct panel *panel_new(struct page *page);
void panel_free(struct panel *panel);
typedef struct panel Panel;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Panel, panel_free)

/* All columns come before any cell. */
void panel_column(struct panel *panel, const char *title, enum panel_fit fit);
/* Cells fill rows from left to right. The text is raw; NULL is blank. */
void panel_cell(struct panel *panel, enum tone tone, const char *text);
void panel_cell_bytes(struct panel *panel, enum tone tone, struct span text);
/* Puts the rows so far on the page, the first time under the titles. Returns how many columns were left out. */
size_t panel_print(struct panel *panel);
/* The same once there are many rows, so that memory stays bounded. Later rows may widen a column. */
MUST_CHECK int panel_spill(struct panel *panel, struct error *err);
