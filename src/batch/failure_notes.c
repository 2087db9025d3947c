#include "batch/failure_notes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/exit_status.h"
#include "base/text.h"

#define FAILED "failed."
#define SEEN "seen."
#define QUIT "quit."

enum { MICROSECONDS = 1000000 };

static long long microseconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (long long)now.tv_sec * MICROSECONDS + now.tv_nsec / 1000;
}

static void failure_put(const struct failure *failure,
                        struct rendezvous *rendezvous, const char *name)
{
    struct buf note = {0};
    struct error ignored;

    buf_pack_int(&note, failure->key.command);
    buf_pack_int(&note, failure->key.context);
    buf_pack_int(&note, failure->error.status);
    buf_pack_string(&note, failure->error.text);
    buf_pack_int(&note, failure->slot_count);
    for (int i = 0; i < failure->slot_count; i++)
        buf_append(&note, failure->is_missing[i] ? "1" : "0", 1);
    rendezvous_put(rendezvous, name, &note, &ignored);
    buf_release(&note);
}

/* Return whether the note NAME is complete and valid. */
static bool failure_get(struct failure *failure, struct rendezvous *rendezvous,
                        const char *name)
{
    struct buf note = {0};
    struct error ignored;
    size_t length = 0;

    rendezvous_get(rendezvous, name, &note, &ignored);
    struct reader reader = reader_of(buf_text(&note), note.length);
    *failure =
        (struct failure){.key.command = reader_int(&reader, 0, DIGEST_MAX)};
    failure->key.context = reader_int(&reader, 0, DIGEST_MAX);
    failure->error.status = reader_int(&reader, 1, STATUS_MAX);
    reader_copy_string(&reader, failure->error.text, ERROR_TEXT_MAX);
    failure->slot_count = reader_int(&reader, 1, SLOTS_MAX);
    const char *flags = reader_rest(&reader, &length);
    bool is_valid = !reader.failed && length == (size_t)failure->slot_count;
    for (size_t i = 0; is_valid && i < length; i++)
        failure->is_missing[i] = flags[i] == '1';
    snprintf(failure->time, sizeof(failure->time), "%s",
             strrchr(name, '.') + 1);
    buf_release(&note);
    return is_valid;
}

static int name_compare(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void failure_notes_list(struct rendezvous *rendezvous, struct strv *names)
{
    rendezvous_list(rendezvous, names);
    if (names->count > 0)
        qsort((void *)names->items, names->count, sizeof(char *), name_compare);
}

bool failure_notes_include(const char *name)
{
    const char *numbers = strchr(name, '.');

    return (text_starts_with(name, FAILED) || text_starts_with(name, SEEN) ||
            text_starts_with(name, QUIT)) &&
           !numbers[strspn(numbers, ".0123456789")];
}

bool failure_notes_read(struct rendezvous *rendezvous, const struct strv *names,
                        size_t index, int slot, struct failure *failure)
{
    const char *name = names->items[index];

    if (!text_starts_with(name, FAILED))
        return false;
    char *seen = xasprintf(SEEN "%s.%d", name + strlen(FAILED), slot);
    bool is_new = !strv_contains(names, seen) &&
                  failure_get(failure, rendezvous, name) &&
                  failure->is_missing[slot];
    free(seen);
    return is_new;
}

static void failure_put_seen(const struct failure *failure,
                             struct rendezvous *rendezvous, int slot)
{
    char *name = xasprintf(SEEN "%s.%d", failure->time, slot);
    struct buf note = {0};
    struct error ignored;

    buf_printf(&note, "seen\n");
    rendezvous_put(rendezvous, name, &note, &ignored);
    buf_release(&note);
    free(name);
}

/* Remove FAILURE's notes if every slot has seen it.  The failure goes first, so
 * that no slot can see it a second time. */
static void failure_remove_if_seen(const struct failure *failure,
                                   struct rendezvous *rendezvous)
{
    char *name = xasprintf(FAILED "%s", failure->time);
    char *seen = xasprintf(SEEN "%s.", failure->time);
    struct strv names = {0};
    int unseen = 0;

    rendezvous_list(rendezvous, &names);
    for (int i = 0; i < failure->slot_count; i++)
        unseen += failure->is_missing[i];
    for (size_t i = 0; i < names.count; i++)
        unseen -= text_starts_with(names.items[i], seen);
    if (unseen <= 0 || !strv_contains(&names, name)) {
        rendezvous_remove(rendezvous, name);
        for (size_t i = 0; i < names.count; i++) {
            if (text_starts_with(names.items[i], seen))
                rendezvous_remove(rendezvous, names.items[i]);
            else
                rendezvous_remove_if_withdrawn(rendezvous, names.items[i]);
        }
    }
    strv_release(&names);
    free(seen);
    free(name);
}

void failure_notes_acknowledge(struct rendezvous *rendezvous,
                               const struct failure *failure, int slot)
{
    failure_put_seen(failure, rendezvous, slot);
    failure_remove_if_seen(failure, rendezvous);
}

/* Return the slot that wrote the note NAME, if that is a valid note of quitting
 * and FAILURE has the slot as missing, or else 0.  The note goes to QUIT. */
static int failure_get_quit(const struct failure *failure,
                            struct rendezvous *rendezvous, const char *name,
                            struct failure *quit)
{
    long slot = text_starts_with(name, QUIT)
                    ? strtol(name + strlen(QUIT), NULL, 10)
                    : 0;

    return slot > 0 && slot < failure->slot_count &&
                   failure->is_missing[slot] &&
                   failure_get(quit, rendezvous, name)
               ? (int)slot
               : 0;
}

bool failure_notes_find_quit(struct rendezvous *rendezvous,
                             const struct strv *names, struct failure *failure)
{
    struct failure quit;

    for (size_t i = 0; i < names->count; i++) {
        if (failure_get_quit(failure, rendezvous, names->items[i], &quit)) {
            failure->error = quit.error;
            return true;
        }
    }
    return false;
}

/* Acknowledge FAILURE for each slot that has quit, and so will never see it. */
static void failure_absorb_quits(const struct failure *failure,
                                 struct rendezvous *rendezvous)
{
    struct strv names = {0};
    struct failure quit;
    int previous = 0;

    failure_notes_list(rendezvous, &names);
    for (size_t i = 0; i < names.count; i++) {
        int slot = failure_get_quit(failure, rendezvous, names.items[i], &quit);

        /* A slot's later notes are about its later launches. */
        if (slot == 0 || slot == previous)
            continue;
        previous = slot;
        rendezvous_withdraw(rendezvous, names.items[i]);
        failure_put_seen(failure, rendezvous, slot);
    }
    strv_release(&names);
    failure_remove_if_seen(failure, rendezvous);
}

/* Withdraw SLOT's note of quitting, NAME, if slot 0 has failed already. */
static void quit_settle(struct rendezvous *rendezvous, const char *name,
                        int slot)
{
    struct strv names = {0};
    struct failure failure;

    failure_notes_list(rendezvous, &names);
    for (size_t i = 0; i < names.count; i++) {
        if (failure_notes_read(rendezvous, &names, i, slot, &failure)) {
            rendezvous_withdraw(rendezvous, name);
            failure_notes_acknowledge(rendezvous, &failure, slot);
            break;
        }
    }
    strv_release(&names);
}

/* Each side writes before it reads, so that if slot 0 and another slot give up
 * at once, at least one of them sees both notes. */
void failure_notes_post(struct rendezvous *rendezvous, struct failure *failure,
                        int slot)
{
    snprintf(failure->time, sizeof(failure->time), "%lld", microseconds_now());
    char *name = slot == 0 ? xasprintf(FAILED "%s", failure->time)
                           : xasprintf(QUIT "%d.%s", slot, failure->time);

    failure_put(failure, rendezvous, name);
    if (slot == 0)
        failure_absorb_quits(failure, rendezvous);
    else
        quit_settle(rendezvous, name, slot);
    free(name);
}
