#include "exchange/names_client.h"

#include "base/job_limits.h"

void listing_pack(const struct listing *listing, struct buf *out)
{
    buf_pack_string(out, listing->key);
    buf_pack_bytes(out, listing->value, listing->length);
    buf_pack_int(out, listing->world);
    buf_pack_int(out, listing->rank);
}

bool listing_unpack(struct listing *listing, struct reader *reader)
{
    if (reader->left == 0)
        return false;
    listing->key = reader_string(reader, MESSAGE_TEXT_MAX);
    listing->value = reader_bytes(reader, &listing->length);
    listing->world = reader_int(reader, 0, INT_MAX);
    listing->rank = reader_int(reader, 0, INT_MAX);
    return !reader->failed;
}

void errand_send(const struct errand *errand, struct fetches *fetches,
                 fetch_f callback, void *arg)
{
    struct buf question = {0};

    buf_pack_int(&question, (int)errand->kind);
    buf_pack_int(&question, errand->party.world);
    buf_pack_int(&question, errand->party.rank);
    buf_pack_int(&question, errand->party.app);
    buf_pack_int(&question, errand->party.node);
    buf_pack_int(&question, (int)errand->range);
    buf_pack_int(&question, (int)errand->lifetime);
    buf_pack_int(&question, errand->wanted);
    buf_pack_int(&question, errand->timeout);
    buf_append(&question, errand->listings.data, errand->listings.length);
    fetches_ask(fetches, 0, FETCH_REGISTRY, &question, callback, arg);
    buf_release(&question);
}

void errand_unpack(struct errand *errand, struct reader *reader)
{
    struct listing listing;

    *errand = (struct errand){
        .kind = (enum errand_kind)reader_int(reader, 0, ERRAND_DEPART)};
    errand->party.world = reader_int(reader, 0, INT_MAX);
    errand->party.rank = reader_int(reader, 0, INT_MAX);
    errand->party.app = reader_int(reader, 0, INT_MAX);
    errand->party.node = reader_int(reader, 0, INT_MAX);
    errand->range = (enum range)reader_int(reader, 0, RANGE_RANK);
    errand->lifetime =
        (enum lifetime)reader_int(reader, 0, LIFETIME_FIRST_READ);
    errand->wanted = reader_int(reader, 0, INT_MAX);
    errand->timeout = reader_int(reader, 0, INT_MAX);
    buf_append(&errand->listings, reader->next, reader->left);
    while (listing_unpack(&listing, reader))
        continue;
}
