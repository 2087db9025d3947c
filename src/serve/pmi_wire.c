#include "serve/pmi_wire.h"

#include <string.h>

#include "base/buf.h"

/* Clients put these last, and do not escape their blanks. */
static bool field_takes_rest(const char *name)
{
    return strcmp(name, "value") == 0 || strcmp(name, "message") == 0;
}

int pmi_request_parse(struct pmi_request *request, char *line)
{
    request->count = 0;
    if (strnlen(line, PMI_LINE_MAX + 1) > PMI_LINE_MAX)
        return -1;
    while (*(line += strspn(line, " "))) {
        char *name = line;

        line += strcspn(line, "= ");
        if (*line != '=' || line == name || request->count == PMI_FIELDS_MAX)
            return -1;
        *line++ = '\0';
        request->fields[request->count].name = name;
        request->fields[request->count++].value = line;
        if (field_takes_rest(name))
            break;
        line += strcspn(line, " ");
        if (*line)
            *line++ = '\0';
    }
    return request->count > 0 && strcmp(request->fields[0].name, "cmd") == 0
               ? 0
               : -1;
}

const char *pmi_request_get(const struct pmi_request *request, const char *name)
{
    for (size_t i = 0; i < request->count; i++) {
        if (strcmp(request->fields[i].name, name) == 0)
            return request->fields[i].value;
    }
    return NULL;
}

/* A block is (first node, nodes, ranks on each).  Each slot is a node. */
char *pmi_process_mapping(const struct plan *plan)
{
    struct buf text = {0};
    int node = 0;

    buf_printf(&text, "(vector");
    for (int rank = 0; rank < plan->rank_count;) {
        int size = plan_slot_of(plan, rank)->rank_count;
        int nodes = 0;

        for (; rank < plan->rank_count &&
               plan_slot_of(plan, rank)->rank_count == size;
             rank += size)
            nodes++;
        buf_printf(&text, ",(%d,%d,%d)", node, nodes, size);
        node += nodes;
    }
    buf_printf(&text, ")");
    if (text.length >= PMI_VALUE_MAX) {
        /* Too irregular to say.  A node for each rank is slower, but safe. */
        buf_release(&text);
        buf_printf(&text, "(vector,(0,%d,1))", plan->rank_count);
    }
    return buf_take(&text);
}
