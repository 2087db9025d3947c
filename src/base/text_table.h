/* Formats rows of text as a table with aligned columns. */
#ifndef PCL_BASE_TEXT_TABLE_H
#define PCL_BASE_TEXT_TABLE_H

#include "base/buf.h"

struct text_table;

/* Create a table with one column for each of the tab-separated HEADINGS. */
struct text_table *text_table_create(const char *headings);
void text_table_destroy(struct text_table *table);

/* Fill the next cell, in row order, with TEXT.  This function frees TEXT. */
void text_table_add_cell(struct text_table *table, char *text);

/* Fill the next cells with the tab-separated fields of TEXT. */
void text_table_add_cells(struct text_table *table, const char *text);

/* Append the table to OUT, indented and with control characters escaped. */
void text_table_print(const struct text_table *table, struct buf *out);

#endif
