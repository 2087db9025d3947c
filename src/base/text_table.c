#include "base/text_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/strv.h"
#include "base/text.h"

/* A cell longer than WIDTH_MAX does not widen its column, so it misaligns only
 * its own row. */
enum { WIDTH_MAX = 64, GAP = 2 };

struct text_table {
    struct strv cells;
    size_t columns;
};

struct text_table *text_table_create(const char *headings)
{
    struct text_table *table = xcalloc(1, sizeof(*table));

    text_table_add_cells(table, headings);
    table->columns = table->cells.count;
    return table;
}

void text_table_destroy(struct text_table *table)
{
    if (table) {
        strv_release(&table->cells);
        free(table);
    }
}

void text_table_add_cell(struct text_table *table, char *text)
{
    char *printable = text_printable(text);

    strv_append(&table->cells, printable);
    free(printable);
    free(text);
}

void text_table_add_cells(struct text_table *table, const char *text)
{
    do {
        size_t length = strcspn(text, "\t");

        text_table_add_cell(table, xstrndup(text, length));
        text += length;
    } while (*text++);
}

void text_table_print(const struct text_table *table, struct buf *out)
{
    size_t *widths = xcalloc(table->columns, sizeof(size_t));
    size_t padding = 0;

    for (size_t i = 0; i < table->cells.count; i++) {
        size_t length = strlen(table->cells.items[i]);
        size_t *width = &widths[i % table->columns];

        *width = length > *width && length <= WIDTH_MAX ? length : *width;
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        size_t width = widths[i % table->columns];

        padding += GAP;
        if (cell[0]) {
            buf_printf(out, "%*s%s", (int)padding, "", cell);
            padding = 0;
        }
        padding += width > strlen(cell) ? width - strlen(cell) : 0;
        if ((i + 1) % table->columns == 0) {
            buf_printf(out, "\n");
            padding = 0;
        }
    }
    free(widths);
}
