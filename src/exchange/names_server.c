#include "exchange/names_server.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/timer.h"

struct name {
    char *key;
    struct buf value;
    struct party publisher;
    enum range range;
    enum lifetime lifetime;
    bool is_spent; /* until the next sweep */
    TAILQ_ENTRY(name) entry;
};

/* A look-up that waits. */
struct seeker {
    struct registry *registry;
    struct fetch_ticket ticket;
    struct errand errand;
    struct timer *timeout;
    TAILQ_ENTRY(seeker) entry;
};

struct registry {
    struct event_base *loop;
    struct fetches *fetches;
    size_t size;
    TAILQ_HEAD(, name) names; /* oldest first, as are the seekers */
    TAILQ_HEAD(, seeker) seekers;
};

static bool range_includes(enum range range, const struct party *a,
                           const struct party *b)
{
    if (range == RANGE_NODE)
        return a->node == b->node;
    return range == RANGE_JOB || (a->world == b->world &&
                                  (range == RANGE_WORLD || a->rank == b->rank));
}

static struct reader errand_listings(const struct errand *errand)
{
    return reader_of(errand->listings.data, errand->listings.length);
}

static size_t name_size(const struct name *name)
{
    return sizeof(*name) + strlen(name->key) + name->value.length;
}

static void registry_sweep(struct registry *registry)
{
    for (struct name *next = TAILQ_FIRST(&registry->names); next;) {
        struct name *name = next;

        next = TAILQ_NEXT(name, entry);
        if (!name->is_spent)
            continue;
        TAILQ_REMOVE(&registry->names, name, entry);
        registry->size -= name_size(name);
        buf_release(&name->value);
        free(name->key);
        free(name);
    }
}

static struct name *registry_find(const struct registry *registry,
                                  const struct errand *errand, const char *key)
{
    struct name *best = NULL;
    struct name *name = NULL;

    TAILQ_FOREACH (name, &registry->names, entry) {
        if (!name->is_spent && (!best || name->range > best->range) &&
            strcmp(name->key, key) == 0 &&
            range_includes(name->range, &name->publisher, &errand->party) &&
            range_includes(errand->range, &name->publisher, &errand->party))
            best = name;
    }
    return best;
}

static bool registry_can_satisfy(const struct registry *registry,
                                 const struct errand *errand)
{
    struct reader reader = errand_listings(errand);
    struct listing sought;
    int count = 0;

    while (listing_unpack(&sought, &reader))
        count += registry_find(registry, errand, sought.key) != NULL;
    return count >= errand->wanted;
}

static void registry_answer(struct registry *registry,
                            struct fetch_ticket ticket,
                            const struct errand *errand)
{
    struct reader reader = errand_listings(errand);
    struct listing sought;
    struct buf found = {0};

    while (listing_unpack(&sought, &reader)) {
        struct name *name = registry_find(registry, errand, sought.key);

        if (!name)
            continue;
        listing_pack(
            &(struct listing){name->key, name->value.data, name->value.length,
                              name->publisher.world, name->publisher.rank},
            &found);
        name->is_spent = name->lifetime == LIFETIME_FIRST_READ;
    }
    fetches_answer(registry->fetches, ticket,
                   found.length ? ERRAND_DONE : ERRAND_NOT_FOUND, &found);
    buf_release(&found);
}

static void seeker_destroy(struct seeker *seeker)
{
    TAILQ_REMOVE(&seeker->registry->seekers, seeker, entry);
    timer_destroy(seeker->timeout);
    buf_release(&seeker->errand.listings);
    free(seeker);
}

static void seeker_fail(struct seeker *seeker, enum errand_status status)
{
    fetches_answer(seeker->registry->fetches, seeker->ticket, (int)status,
                   NULL);
    seeker_destroy(seeker);
}

static void timeout_cb(void *arg)
{
    seeker_fail(arg, ERRAND_TIMED_OUT);
}

/* Takes the errand's listings. */
static void registry_wait(struct registry *registry, struct fetch_ticket ticket,
                          struct errand *errand)
{
    struct seeker *seeker = xcalloc(1, sizeof(*seeker));

    *seeker = (struct seeker){
        .registry = registry,
        .ticket = ticket,
        .errand = *errand,
        .timeout = timer_create_oneshot(registry->loop, timeout_cb, seeker)};
    errand->listings = (struct buf){0};
    TAILQ_INSERT_TAIL(&registry->seekers, seeker, entry);
    if (errand->timeout > 0)
        timer_start(seeker->timeout, errand->timeout);
}

static void registry_wake(struct registry *registry)
{
    for (struct seeker *next = TAILQ_FIRST(&registry->seekers); next;) {
        struct seeker *seeker = next;

        next = TAILQ_NEXT(seeker, entry);
        if (registry_can_satisfy(registry, &seeker->errand)) {
            registry_answer(registry, seeker->ticket, &seeker->errand);
            seeker_destroy(seeker);
        }
    }
}

static bool registry_has_rival(const struct registry *registry,
                               const struct errand *errand, const char *key)
{
    const struct name *name = NULL;

    TAILQ_FOREACH (name, &registry->names, entry) {
        if (name->range == errand->range && strcmp(name->key, key) == 0 &&
            range_includes(name->range, &name->publisher, &errand->party) &&
            (name->lifetime != LIFETIME_FIRST_READ ||
             errand->lifetime != LIFETIME_FIRST_READ))
            return true;
    }
    return false;
}

/* REST is the listings after KEY's. */
static bool listings_repeat(struct reader rest, const char *key)
{
    struct listing listing;

    while (listing_unpack(&listing, &rest)) {
        if (strcmp(listing.key, key) == 0)
            return true;
    }
    return false;
}

/* All of them, or none. */
static enum errand_status registry_publish(struct registry *registry,
                                           const struct errand *errand)
{
    struct reader reader = errand_listings(errand);
    struct listing listing;

    if (registry->size + errand->listings.length > REGISTRY_SIZE_MAX)
        return ERRAND_FULL;
    while (listing_unpack(&listing, &reader)) {
        if (registry_has_rival(registry, errand, listing.key) ||
            listings_repeat(reader, listing.key))
            return ERRAND_TAKEN;
    }
    for (reader = errand_listings(errand); listing_unpack(&listing, &reader);) {
        struct name *name = xcalloc(1, sizeof(*name));

        *name = (struct name){.key = xstrdup(listing.key),
                              .publisher = errand->party,
                              .range = errand->range,
                              .lifetime = errand->lifetime};
        buf_append(&name->value, listing.value, listing.length);
        registry->size += name_size(name);
        TAILQ_INSERT_TAIL(&registry->names, name, entry);
    }
    registry_wake(registry);
    return ERRAND_DONE;
}

static bool errand_withdraws(const struct errand *errand,
                             const struct name *name)
{
    struct reader reader = errand_listings(errand);
    struct listing listing;
    bool is_named = reader.left == 0;

    if (!range_includes(RANGE_RANK, &name->publisher, &errand->party))
        return false;
    if (errand->kind == ERRAND_DEPART)
        return name->lifetime == LIFETIME_RANK;
    while (!is_named && listing_unpack(&listing, &reader))
        is_named = strcmp(listing.key, name->key) == 0;
    return is_named &&
           (errand->range == RANGE_JOB || errand->range == name->range);
}

static enum errand_status registry_withdraw(struct registry *registry,
                                            const struct errand *errand)
{
    bool has_found = errand->listings.length == 0;
    struct name *name = NULL;

    TAILQ_FOREACH (name, &registry->names, entry) {
        name->is_spent = errand_withdraws(errand, name);
        has_found |= name->is_spent;
    }
    return has_found ? ERRAND_DONE : ERRAND_NOT_FOUND;
}

/* A dead rank must not be given a name that goes at its first reading. */
static void registry_dismiss(const struct registry *registry,
                             const struct party *party)
{
    for (struct seeker *next = TAILQ_FIRST(&registry->seekers); next;) {
        struct seeker *seeker = next;

        next = TAILQ_NEXT(seeker, entry);
        if (range_includes(RANGE_RANK, &seeker->errand.party, party))
            seeker_fail(seeker, ERRAND_NOT_FOUND);
    }
}

static void registry_run(struct registry *registry, struct fetch_ticket ticket,
                         struct errand *errand)
{
    if (errand->kind == ERRAND_DEPART)
        registry_dismiss(registry, &errand->party);
    if (errand->kind == ERRAND_PUBLISH)
        fetches_answer(registry->fetches, ticket,
                       (int)registry_publish(registry, errand), NULL);
    else if (errand->kind != ERRAND_LOOK_UP)
        fetches_answer(registry->fetches, ticket,
                       (int)registry_withdraw(registry, errand), NULL);
    else if (registry_can_satisfy(registry, errand))
        registry_answer(registry, ticket, errand);
    else
        registry_wait(registry, ticket, errand);
    registry_sweep(registry);
}

static int question_cb(struct fetch_ticket ticket, struct reader *question,
                       void *arg)
{
    struct errand errand;

    errand_unpack(&errand, question);
    if (reader_finished(question))
        registry_run(arg, ticket, &errand);
    buf_release(&errand.listings);
    return reader_finished(question) ? 0 : -1;
}

void registry_end_app(struct registry *registry, int world, int app)
{
    struct name *name = NULL;

    TAILQ_FOREACH (name, &registry->names, entry)
        name->is_spent = name->lifetime == LIFETIME_APP &&
                         name->publisher.world == world &&
                         name->publisher.app == app;
    registry_sweep(registry);
}

struct registry *registry_create(struct event_base *loop,
                                 struct fetches *fetches)
{
    struct registry *registry = xcalloc(1, sizeof(*registry));

    registry->loop = loop;
    registry->fetches = fetches;
    TAILQ_INIT(&registry->names);
    TAILQ_INIT(&registry->seekers);
    fetches_serve(fetches, FETCH_REGISTRY, question_cb, registry);
    return registry;
}

void registry_destroy(struct registry *registry)
{
    if (!registry)
        return;
    fetches_serve(registry->fetches, FETCH_REGISTRY, NULL, NULL);
    for (struct seeker *next = TAILQ_FIRST(&registry->seekers); next;) {
        struct seeker *seeker = next;

        next = TAILQ_NEXT(seeker, entry);
        seeker_destroy(seeker);
    }
    for (struct name *name = TAILQ_FIRST(&registry->names); name;
         name = TAILQ_NEXT(name, entry))
        name->is_spent = true;
    registry_sweep(registry);
    free(registry);
}
