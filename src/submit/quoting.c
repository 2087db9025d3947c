#include "submit/quoting.h"

#include <ctype.h>
#include <string.h>

/* Return what HTCondor would not pass on in TEXT, or NULL. */
static const char *text_find_obstacle(const char *text)
{
    if (strpbrk(text, "\r\n"))
        return "a line break, which a submit file cannot hold";
    if (strstr(text, "$$("))
        return "'$$(', which HTCondor expands when the job starts";
    if (strstr(text, NODE_PLACEHOLDER) || strstr(text, "#MpInOdE#"))
        return "HTCondor's placeholder for the node number";
    return NULL;
}

static bool word_needs_quotes(const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)word[i]) && !strchr("%+,-./:=@_", word[i]))
            return true;
    }
    return false;
}

static void quote_piece(const char *piece, size_t length, struct buf *out)
{
    buf_printf(out, "'");
    for (size_t i = 0; i < length; i++) {
        buf_append(out, &piece[i], 1);
        if (piece[i] == '\'' || piece[i] == '"')
            buf_append(out, &piece[i], 1);
    }
    buf_printf(out, "'");
}

/* condor_submit expands $(NAME) and $NAME(...) even within quotes, and its
 * $(DOLLAR) cannot spell the text "$(DOLLAR)".  Each dollar sign therefore
 * stays outside the quotes, so that a quote parts it from what follows. */
static void quote_word(const char *word, struct buf *out)
{
    if (!word[0])
        buf_printf(out, "''");
    while (*word) {
        size_t length = strcspn(word, "$");

        if (word_needs_quotes(word, length))
            quote_piece(word, length, out);
        else
            buf_append(out, word, length);
        word += length;
        if (*word)
            buf_append(out, word++, 1);
    }
}

int quote_arguments(const struct strv *words, struct buf *out,
                    struct error *error)
{
    buf_printf(out, "\"");
    for (size_t i = 0; i < words->count; i++) {
        const char *obstacle = text_find_obstacle(words->items[i]);

        if (obstacle) {
            error_set(error, "cannot submit the argument '%.80s': it has %s",
                      words->items[i], obstacle);
            return error_set_hint(error, "put it in a script or another file");
        }
        buf_printf(out, "%s", i ? " " : "");
        quote_word(words->items[i], out);
    }
    buf_printf(out, "\"");
    return 0;
}

bool path_is_plain(const char *path)
{
    for (const char *next = path; *next; next++) {
        if (iscntrl((unsigned char)*next) || strchr("$,\"\\", *next))
            return false;
    }
    return path[0] && path[0] != ' ' && path[strlen(path) - 1] != ' ' &&
           !text_find_obstacle(path);
}
