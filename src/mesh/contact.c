#include "mesh/contact.h"

#include <stdlib.h>
#include <string.h>

#include "base/job_limits.h"
#include "base/text.h"
#include "host/network.h"

#define CONTACT_RECORD_TITLE PACKAGE_NAME " rendezvous"

char *contact_format(const struct contact *contact)
{
    struct buf text = {0};

    buf_printf(&text, "%s %d", contact->network, contact->port);
    for (size_t i = 0;
         i < contact->addresses.count && i < CONTACT_ADDRESSES_MAX; i++)
        buf_printf(&text, " %s", contact->addresses.items[i]);
    return buf_take(&text);
}

static int contact_parse_words(struct contact *contact,
                               const struct strv *words)
{
    struct sockaddr_storage address;

    if (words->count < 2 || words->count > 2 + CONTACT_ADDRESSES_MAX ||
        text_to_int(words->items[1], 1, UINT16_MAX, &contact->port) < 0)
        return -1;
    contact->network = xstrdup(words->items[0]);
    for (size_t i = 2; i < words->count; i++) {
        if (network_parse(words->items[i], contact->port, &address) == 0)
            return -1;
        strv_append(&contact->addresses, words->items[i]);
    }
    return 0;
}

int contact_parse(struct contact *contact, const char *text)
{
    struct strv words = {0};

    if (strlen(text) <= CONTACT_SIZE_MAX)
        strv_split(&words, text, " ");
    int rc = contact_parse_words(contact, &words);
    strv_release(&words);
    return rc;
}

void contact_release(struct contact *contact)
{
    free(contact->network);
    strv_release(&contact->addresses);
    *contact = (struct contact){0};
}

void contact_record_format(const char *secret, const char *contact,
                           struct buf *out)
{
    buf_printf(out, CONTACT_RECORD_TITLE "\nsecret %s\ncontact %s\nend\n",
               secret, contact);
}

static const char *lines_find(const struct strv *lines, const char *prefix)
{
    for (size_t i = 0; i < lines->count; i++) {
        if (text_starts_with(lines->items[i], prefix))
            return lines->items[i] + strlen(prefix);
    }
    return "";
}

static int contact_record_parse_lines(struct contact_record *record,
                                      const struct strv *lines)
{
    const char *secret = lines_find(lines, "secret ");

    if (lines->count == 0 ||
        strcmp(lines->items[0], CONTACT_RECORD_TITLE) != 0 ||
        strcmp(lines->items[lines->count - 1], "end") != 0)
        return -1;
    if (strspn(secret, "0123456789abcdef") != CONTACT_RECORD_SECRET_DIGITS ||
        secret[CONTACT_RECORD_SECRET_DIGITS])
        return -1;
    memcpy(record->secret, secret, sizeof(record->secret));
    return contact_parse(&record->contact, lines_find(lines, "contact "));
}

int contact_record_parse(struct contact_record *record, const struct buf *text)
{
    struct strv lines = {0};

    if (text->length <= CONTACT_RECORD_SIZE_MAX)
        strv_split(&lines, buf_text(text), "\n");
    int rc = contact_record_parse_lines(record, &lines);
    strv_release(&lines);
    return rc;
}

void contact_record_release(struct contact_record *record)
{
    explicit_bzero(record->secret, sizeof(record->secret));
    contact_release(&record->contact);
}

void contact_proxy_format(const char *tag, int slot, const char *contact,
                          struct buf *out)
{
    buf_printf(out, "%s %d %s\n", tag, slot, contact);
}

bool contact_proxies_are_current(const struct buf *list, const char *tag)
{
    return list->length > 0 && list->data[list->length - 1] == '\n' &&
           text_starts_with(list->data, tag);
}

bool contact_proxy_is_listed(const char *list, int slot)
{
    char *start = xasprintf("%.*s %d ", (int)strcspn(list, " "), list, slot);
    bool is_listed = strstr(list, start) != NULL;

    free(start);
    return is_listed;
}

static int proxy_line_parse(const char *line, const char *tag,
                            struct contact *contact)
{
    char *end = NULL;

    if (!text_starts_with(line, tag))
        return 0;
    long proxy = strtol(line + strlen(tag), &end, 10);
    return proxy > 0 && proxy < SLOTS_MAX && contact_parse(contact, end) == 0
               ? (int)proxy
               : 0;
}

int contact_proxy_choose(const struct buf *list, const char *tag, int slot,
                         struct contact *contact)
{
    struct strv lines = {0};
    int proxy = 0;

    if (contact_proxies_are_current(list, tag))
        strv_split(&lines, list->data, "\n");
    if (lines.count > 0)
        proxy = proxy_line_parse(lines.items[(size_t)slot % lines.count], tag,
                                 contact);
    strv_release(&lines);
    return proxy;
}
