/* Text in aligned columns. */
#ifndef PCL_BASE_TEXT_TABLE_H
#define PCL_BASE_TEXT_TABLE_H

#include "base/buf.h"

struct text_table;

/* HEADINGS has a tab between each two. */
struct text_table *text_table_create(const char *headings);
void text_table_destroy(struct text_table *table);

/* Fill the next cell with TEXT, which is freed here. */
void text_table_add_cell(struct text_table *table, char *text);

/* Fill the next cells with the pieces of TEXT between its tabs. */
void text_table_add_cells(struct text_table *table, const char *text);

/* Append it, indented, with control characters spelled out. */
void text_table_print(const struct text_table *table, struct buf *out);

#endif
