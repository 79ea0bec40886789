#include "ingest/read/tabular/closing_rows.h"

#define TOTALS \
    " total totals subtotal sum summe gesamt gesamtsumme insgesamt totaal totale totalt totaux summa suma razem "
/* Labels that count only whole, as spreadsheets write them in other languages. In lower case, with `_` for a space. */
#define WHOLE_TOTALS                                                                                                     \
    " gesamtergebnis eindtotaal totalsumma totalsum hovedtotal total_général total_general total_geral "               \
    "totale_complessivo sub_total sub-total i_alt yhteensä celkem spolu összesen toplam ukupno итого всего " \
    "общий_итог "                                                                                               \
    "σύνολο 合計 合计 総計 总计 總計 합계 총계 "
#define NOTES " note notes source sources copyright generated printed exported quelle fuente end "

enum { MAX_LABEL = 24 };

static struct span first_word(struct span text) {
    size_t len = 0;
    while (len < text.len && g_ascii_isalpha(text.data[len]))
        len++;
    return (struct span){text.data, len};
}

static bool is_whole_total(struct span label) {
    label.len -= label.data[label.len - 1] == ':';
    if (label.len > MAX_LABEL || !g_utf8_validate_len((const char *)label.data, label.len, NULL))
        return false;
    g_autofree char *lower = g_utf8_strdown((const char *)label.data, (gssize)label.len);
    return cell_is_among(span_of(g_strdelimit(lower, " ", '_')), WHOLE_TOTALS);
}

/* "Total" and "Grand total:" say enough. "Total Wine" may be a customer, unless it stands where values belong. */
static bool is_total(struct span label, bool is_misplaced) {
    if (label.len > 6 && cell_is_among(first_word(label), " grand "))
        label = (struct span){label.data + 6, label.len - 6};
    struct span word = first_word(label);
    return cell_is_among(word, TOTALS) && (is_misplaced || word.len + (label.data[label.len - 1] == ':') == label.len);
}

bool row_closes_table(const struct cell_row *row, const struct table_head *head) {
    size_t first = row_first_filled(row), numbers = 0;
    struct span label = row_cell(row, first), word = first_word(label);
    enum cell_category kind = cell_classify(label).kind;
    if (head->width < 2 || kind < CELL_WORDS || kind > CELL_CODE)
        return false;
    bool is_misplaced = first == head->value_column;
    if (row_count_filled(row) == 1 && first == 0)
        return (is_misplaced && memchr(label.data, ' ', label.len)) || label.data[0] == '*' ||
               (cell_is_among(word, NOTES) && (is_misplaced || memchr(label.data, ':', label.len))) ||
               (cell_count_spaces(label) > 2 &&
                (!head->starts_with_prose || (row->after_gap && !head->is_double_spaced)) &&
                (row->width == 1 || label.data[label.len - 1] == '.'));
    for (size_t i = first + 1; i < row->width; i++) {
        kind = cell_classify(row->cells[i]).kind;
        if (kind > CELL_PLACEHOLDER && kind != CELL_NUMBER)
            return false;
        numbers += kind == CELL_NUMBER;
    }
    return numbers > 0 && (is_total(label, is_misplaced) || is_whole_total(label));
}

enum section_role row_section_role(const struct cell_row *row, const struct table_head *head) {
    if (row_closes_table(row, head))
        return ROLE_APART;
    struct span label = row_cell(row, row_first_filled(row));
    enum cell_category kind = cell_classify(label).kind;
    if (row_count_filled(row) > 1 || kind < CELL_WORDS || kind > CELL_CODE)
        return ROLE_RECORD;
    /* Of two columns, a word or two in one is as likely a record with a null. */
    return head->width > 2 || cell_count_spaces(label) > 1 ? ROLE_APART : ROLE_SPARSE;
}
