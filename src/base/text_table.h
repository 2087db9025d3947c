/* Text in aligned columns. */
#ifndef PCL_BASE_TEXT_TABLE_H
#define PCL_BASE_TEXT_TABLE_H

#include "base/buf.h"

struct table;

/* HEADINGS has a tab between each two. */
struct table *table_create(const char *headings);
void table_destroy(struct table *table);

/* Fill the next cell with TEXT, which is freed here. */
void table_take(struct table *table, char *text);

/* Fill the next cells with the pieces of TEXT between its tabs. */
void table_split(struct table *table, const char *text);

/* Append it, indented, with control characters spelled out. */
void table_print(const struct table *table, struct buf *out);

#endif
