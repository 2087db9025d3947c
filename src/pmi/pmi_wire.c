#include "pmi/pmi_wire.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* Return the length of the field NAME's value, which starts at TEXT.  Clients
 * do not escape spaces, so a value that may have some runs to the end of the
 * line, or to the only field that can follow it. */
static size_t field_value_length(const char *name, const char *text)
{
    if (strcmp(name, "service") == 0) {
        const char *port = strstr(text, " port=");

        return port ? (size_t)(port - text) : strlen(text);
    }
    if (strcmp(name, "value") == 0 || strcmp(name, "message") == 0 ||
        strcmp(name, "error_msg") == 0 || strcmp(name, "port") == 0)
        return strlen(text);
    return strcspn(text, " ");
}

bool pmi_line_is_abort(const char *line, size_t length)
{
    static const char command[] = "cmd=abort";
    size_t end = strlen(command);

    return length >= end && memcmp(line, command, end) == 0 &&
           (length == end || line[end] == ' ');
}

const char *pmi_abort_parse(char *line, int *code)
{
    struct pmi_request request;

    line[strnlen(line, PMI_ABORT_MAX)] = '\0';
    /* The fields before a malformed word are still valid. */
    pmi_request_parse(&request, line);
    *code = 1;
    text_to_int(pmi_request_get(&request, "exitcode"), INT_MIN, INT_MAX, code);

    const char *text = pmi_request_get(&request, "message");
    if (!text)
        text = pmi_request_get(&request, "error_msg");
    return text ? text : "";
}

int pmi_request_parse(struct pmi_request *request, char *line)
{
    request->count = 0;
    while (*(line += strspn(line, " "))) {
        char *name = line;

        line += strcspn(line, "= ");
        if (*line != '=' || line == name || request->count == PMI_FIELDS_MAX)
            return -1;
        *line++ = '\0';
        request->fields[request->count].name = name;
        request->fields[request->count++].value = line;
        line += field_value_length(name, line);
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

/* Return each rank's node number, in an array that the caller frees.  MPICH and
 * its derivatives cannot be made to use a directory other than /dev/shm, so a
 * slot joins the node of its PMIx server's slot only if they share /dev/shm. */
static int *ranks_number_nodes(const struct plan *plan)
{
    int *nodes = xcalloc((size_t)plan->rank_count, sizeof(int));
    /* By slot: its node's number plus 1, or 0 if it has none yet. */
    int *numbers = xcalloc((size_t)plan->slot_count, sizeof(int));
    int count = 0;

    for (int rank = 0; rank < plan->rank_count; rank++) {
        int slot = plan_slot_of(plan, rank)->inventory->shm_access >=
                           SHM_ACCESS_DEV_SHM
                       ? plan_server_of(plan, rank)
                       : plan->ranks[rank].slot;

        if (!numbers[slot])
            numbers[slot] = ++count;
        nodes[rank] = numbers[slot] - 1;
    }
    free(numbers);
    return nodes;
}

/* Return how many consecutive ranks, starting at RANK, are on NODE.  NODES has
 * COUNT entries. */
static int run_length(const int *nodes, int count, int rank, int node)
{
    int end = rank;

    while (end < count && nodes[end] == node)
        end++;
    return end - rank;
}

/* Return the length of the first round of NODES if the rest repeats it, as in a
 * cyclic placement, or else COUNT. */
static int nodes_period(const int *nodes, int count)
{
    int period = run_length(nodes, count, 0, nodes[0]);

    while (period < count && nodes[period] != nodes[0])
        period++;
    for (int rank = period; rank < count; rank++) {
        if (nodes[rank] != nodes[rank - period])
            return count;
    }
    return period;
}

/* Format NODES as a vector of blocks (first node, node count, ranks per node).
 */
static struct buf nodes_list_blocks(const int *nodes, int count)
{
    struct buf text = {0};

    buf_printf(&text, "(vector");
    for (int rank = 0; rank < count;) {
        int first = nodes[rank];
        int size = run_length(nodes, count, rank, first);
        int length = 0;

        for (; run_length(nodes, count, rank, first + length) == size;
             rank += size)
            length++;
        buf_printf(&text, ",(%d,%d,%d)", first, length, size);
    }
    buf_printf(&text, ")");
    return text;
}

/* MPICH repeats a vector until it has covered all ranks.  If even one round is
 * too long, give each rank its own node, and change NODES to match. */
static char *nodes_format(int *nodes, int count)
{
    struct buf text = nodes_list_blocks(nodes, count);

    if (text.length >= PMI_VALUE_MAX) {
        buf_release(&text);
        text = nodes_list_blocks(nodes, nodes_period(nodes, count));
    }
    if (text.length >= PMI_VALUE_MAX) {
        /* One node for each rank makes MPI slower, but is always correct. */
        buf_release(&text);
        buf_printf(&text, "(vector,(0,%d,1))", count);
        for (int rank = 0; rank < count; rank++)
            nodes[rank] = rank;
    }
    return buf_take(&text);
}

char *pmi_process_mapping(const struct plan *plan)
{
    int *nodes = ranks_number_nodes(plan);
    char *text = nodes_format(nodes, plan->rank_count);

    free(nodes);
    return text;
}

static void members_mark_node(bool *members, const struct plan *plan, int rank)
{
    int *nodes = ranks_number_nodes(plan);

    free(nodes_format(nodes, plan->rank_count));
    for (int other = 0; other < plan->rank_count; other++)
        members[other] = nodes[other] == nodes[rank];
    free(nodes);
}

static int members_mark(bool *members, const char *list,
                        const struct plan *plan, int rank)
{
    struct strv words = {0};
    int rc = 0;

    if (strcmp(list, "WORLD") == 0)
        memset(members, true, (size_t)plan->rank_count);
    else if (strcmp(list, "NODE") == 0)
        members_mark_node(members, plan, rank);
    else
        strv_split(&words, list, ",");
    for (size_t i = 0; i < words.count; i++) {
        int member = rank;

        rc |= text_to_int(words.items[i], 0, plan->rank_count - 1, &member);
        members[member] = true;
    }
    strv_release(&words);
    return members[rank] ? rc : -1;
}

bool *pmi_group_parse(const char *group, const struct plan *plan, int rank,
                      int *tag)
{
    bool *members = xcalloc((size_t)plan->rank_count, sizeof(bool));
    const char *colon = group ? strchr(group, ':') : NULL;
    char *list =
        group ? xstrndup(group, strcspn(group, ":")) : xstrdup("WORLD");

    *tag = group ? 0 : PMI_NO_TAG;
    if ((colon && text_to_int(colon + 1, 0, INT_MAX, tag) < 0) ||
        members_mark(members, list, plan, rank) < 0) {
        free(members);
        members = NULL;
    }
    free(list);
    return members;
}
