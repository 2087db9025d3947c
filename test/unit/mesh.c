#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "mesh/contact.h"
#include "mesh/frame.h"
#include "mesh/link.h"
#include "mesh/tree.h"
#include "unit.h"

#define SECRET                                                                 \
    "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void every_route_arrives_and_no_slot_is_crowded(void **state)
{
    enum { COUNT = 101 };
    struct tree *tree = tree_create(COUNT);
    int children[COUNT] = {0};

    for (int i = 1; i < COUNT; i++)
        assert_true(++children[tree_add(tree, i * 37 % COUNT)] <= TREE_FANOUT);
    assert_int_equal(tree_add(tree, 5), -1);
    for (int from = 0; from < COUNT; from++) {
        for (int to = 0; to < COUNT; to++) {
            bool passed_top = from == 0;

            for (int at = from, hops = 0; at != to; hops++) {
                assert_true(hops < 6);
                at = tree_next_hop(tree, at, to);
                passed_top |= at == 0;
            }
            if (from != 0 && tree_is_under(tree, to, from))
                assert_false(passed_top);
        }
    }
    tree_destroy(tree);
}

static void only_a_whole_record_is_believed(void **state)
{
    struct buf text = {0};

    contact_record_format(SECRET, "net 9000 10.0.0.1 fd00::1", &text);
    for (size_t length = 0; length <= text.length; length++) {
        struct buf part = {0};
        struct contact_record record = {0};

        buf_append(&part, text.data, length);
        assert_int_equal(contact_record_parse(&record, &part),
                         length < text.length - 1 ? -1 : 0);
        contact_record_release(&record);
        buf_release(&part);
    }
    buf_release(&text);
}

static enum frame_result decode(const char *bytes, size_t length,
                                struct error *error)
{
    struct evbuffer *wire = evbuffer_new();
    struct message *partial = NULL;
    struct message *whole = NULL;

    evbuffer_add(wire, bytes, length);
    enum frame_result result = frame_decode(wire, &partial, &whole, error);
    assert_null(whole);
    evbuffer_free(wire);
    return result;
}

static void a_bad_frame_is_refused_by_its_header(void **state)
{
    const char huge[FRAME_HEADER_SIZE] = {MESH_VERSION, [12] = 1};
    struct error error;

    assert_int_equal(decode(huge, sizeof(huge), &error), FRAME_MALFORMED);
    assert_int_equal(decode("\x7f", 1, &error), FRAME_OTHER_VERSION);
    assert_contains(error.text, "and 127; use the same release");
}

static struct message *message_of(int kind, enum lane lane, size_t size)
{
    struct message *message = message_create(CHANNEL_JOB, kind, lane);

    for (size_t i = 0; i < size; i += 4)
        buf_pack_int(&message->body, (int)i);
    return message;
}

struct rendezvous_of_two {
    struct event_base *loop;
    struct link *links[2];
    struct message *bulk;
    struct buf events;
};

static void established_cb(struct link *link, void *arg)
{
    struct rendezvous_of_two *two = arg;
    struct message *urgent = message_of(2, LANE_URGENT, 4);

    if (link == two->links[0]) {
        link_send(link, two->bulk, 0);
        link_send(link, urgent, 0);
    }
    message_unref(urgent);
}

static void received_cb(struct link *link, struct message *message, void *arg)
{
    struct rendezvous_of_two *two = arg;

    buf_printf(&two->events, message->lane == LANE_BULK ? "bulk" : "urgent ");
    if (message->lane == LANE_BULK) {
        assert_int_equal(message->body.length, two->bulk->body.length);
        assert_memory_equal(message->body.data, two->bulk->body.data,
                            message->body.length);
        event_base_loopbreak(two->loop);
    }
}

static void ended_cb(struct link *link, enum link_end end, const char *reason,
                     void *arg)
{
    struct rendezvous_of_two *two = arg;

    buf_printf(&two->events, "refused");
    event_base_loopbreak(two->loop);
}

/* Call slot CALLED with SECRET, reach slot 3, and say what happened. */
static char *converse(const char *secret, int called)
{
    static const struct link_ops ops = {established_cb, received_cb, ended_cb};
    struct rendezvous_of_two two = {event_base_new(),
                                    .bulk = message_of(1, LANE_BULK, 4 << 20)};
    struct sockaddr_storage address = {.ss_family = AF_UNIX};
    socklen_t size = sizeof(address);
    struct error error;
    struct tls *tls[2] = {tls_create(1, &error), tls_create(3, &error)};
    int door = socket(AF_UNIX, SOCK_STREAM, 0);

    assert_int_equal(
        bind(door, (struct sockaddr *)&address, sizeof(sa_family_t)), 0);
    listen(door, 1);
    getsockname(door, (struct sockaddr *)&address, &size);
    tls_set_secret(tls[0], secret);
    tls_set_secret(tls[1], SECRET);
    two.links[0] = link_connect(two.loop, tls[0], called, &address, size);
    two.links[1] =
        link_accept(two.loop, tls[1], accept4(door, NULL, NULL, SOCK_NONBLOCK));
    link_set_owner(two.links[0], &ops, &two);
    link_set_owner(two.links[1], &ops, &two);
    event_base_dispatch(two.loop);
    link_destroy(two.links[0]);
    link_destroy(two.links[1]);
    event_base_loop(two.loop, EVLOOP_NONBLOCK);
    event_base_free(two.loop);
    tls_destroy(tls[0]);
    tls_destroy(tls[1]);
    message_unref(two.bulk);
    close(door);
    return buf_take(&two.events);
}

static void an_urgent_message_overtakes_a_large_one(void **state)
{
    assert_string_taken(converse(SECRET, 3), "urgent bulk");
}

static void a_wrong_key_or_slot_is_refused(void **state)
{
    char wrong[] = SECRET;

    wrong[CONTACT_RECORD_SECRET_DIGITS - 1] = '0';
    assert_string_taken(converse(wrong, 3), "refused");
    assert_string_taken(converse(SECRET, 4), "refused");
}

UNIT_MAIN(TEST(every_route_arrives_and_no_slot_is_crowded),
          TEST(only_a_whole_record_is_believed),
          TEST(a_bad_frame_is_refused_by_its_header),
          TEST(an_urgent_message_overtakes_a_large_one),
          TEST(a_wrong_key_or_slot_is_refused))
