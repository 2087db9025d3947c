#include "batch/query.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"
#include "base/strv.h"
#include "base/text.h"

static const char *const kind_names[QUERY_KIND_COUNT] = {
    [QUERY_UNKNOWN] = "unknown",
    [QUERY_STATUS] = "status",
    [QUERY_STACKS] = "stacks",
};

void query_finish(struct query *query, int status, const char *text)
{
    struct query_answer answer = {.status = status};

    buf_append(&answer.text, text, strlen(text));
    if (query->deliver)
        query->deliver(&answer, query->channel);
    buf_release(&answer.text);
    free(query);
}

const char *query_kind_name(enum query_kind kind)
{
    return kind_names[kind];
}

/* Append the words of TEXT's first line to WORDS, if that line is whole and
 * short.  Return the line's length, with its newline. */
static size_t header_split(const char *text, struct strv *words)
{
    size_t length = strcspn(text, "\n");

    if (text[length] && length < QUERY_REQUEST_MAX) {
        char *line = xstrndup(text, length);

        strv_split(words, line, " ");
        free(line);
    }
    return length + 1;
}

void query_request_pack(const struct query_request *request, struct buf *out)
{
    buf_printf(out, "%s %s %s\n", request->id, kind_names[request->kind],
               request->json ? "json" : "text");
}

bool query_request_unpack(const char *text, struct query_request *request)
{
    struct strv words = {0};

    header_split(text, &words);
    bool is_whole =
        words.count >= 3 && strlen(words.items[0]) == QUERY_ID_SIZE - 1 &&
        strspn(words.items[0], "0123456789abcdef") == QUERY_ID_SIZE - 1;
    if (is_whole) {
        *request =
            (struct query_request){.json = strcmp(words.items[2], "json") == 0};
        memcpy(request->id, words.items[0], QUERY_ID_SIZE);
        for (enum query_kind kind = 0; kind < QUERY_KIND_COUNT; kind++) {
            if (strcmp(words.items[1], kind_names[kind]) == 0)
                request->kind = kind;
        }
    }
    strv_release(&words);
    return is_whole;
}

void query_answer_pack(const struct query_answer *answer, const char *id,
                       struct buf *out)
{
    buf_printf(out, "%s %d %zu\n", id, answer->status, answer->text.length);
    buf_append(out, buf_text(&answer->text), answer->text.length);
}

bool query_answer_unpack(const struct buf *in, const char *id,
                         struct query_answer *answer)
{
    struct strv words = {0};
    size_t start = header_split(buf_text(in), &words);
    int status = 0;
    int length = 0;
    bool is_whole =
        words.count >= 3 && strcmp(words.items[0], id) == 0 &&
        text_to_int(words.items[1], 0, STATUS_MAX, &status) == 0 &&
        text_to_int(words.items[2], 0, QUERY_ANSWER_MAX, &length) == 0 &&
        in->length >= start + (size_t)length;

    if (is_whole) {
        *answer = (struct query_answer){.status = status};
        buf_append(&answer->text, in->data + start, (size_t)length);
    }
    strv_release(&words);
    return is_whole;
}
