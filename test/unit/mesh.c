/* Tests of src/mesh: routing in the tree, rendezvous records, framing, and one
 * TLS link between two slots. */
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../fuzz/wire.h"
#include "mesh/bundle.h"
#include "mesh/contact.h"
#include "mesh/link.h"
#include "mesh/tree.h"
#include "unit.h"

#define SECRET                                                                 \
    "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void the_tree_routes_all_pairs_within_its_fanout(void **state)
{
    enum { COUNT = 101 };
    struct tree *tree = tree_create(COUNT, false);
    int children[COUNT] = {0};

    for (int i = 1; i < COUNT; i++)
        assert_true(++children[tree_add(tree, i * 37 % COUNT, 0)] <= 10);
    assert_int_equal(tree_add(tree, 5, 0), -1);
    for (int from = 0; from < COUNT; from++) {
        for (int to = 0; to < COUNT; to++) {
            bool passed_root = from == 0;

            for (int at = from, hops = 0; at != to; hops++) {
                assert_true(hops < 6);
                at = tree_next_hop(tree, at, to);
                passed_root |= at == 0;
            }
            if (from != 0 && tree_is_under(tree, to, from))
                assert_false(passed_root);
        }
    }
    tree_destroy(tree);
}

static void a_tree_of_hosts_enters_each_host_once(void **state)
{
    enum { HOSTS = 23, COUNT = 20 * HOSTS };
    struct tree *tree = tree_create(COUNT, true);
    struct tree *copy = tree_create(COUNT, false);
    struct buf packed = {0};
    int children[COUNT] = {0};
    int crossings = 0;

    for (int slot = 1; slot < COUNT; slot++) {
        int parent = tree_add(tree, slot, slot % HOSTS);

        assert_true(++children[parent] <= TREE_CHILDREN_MAX);
        crossings += parent % HOSTS != slot % HOSTS;
    }
    assert_int_equal(crossings, HOSTS - 1);
    tree_pack(tree, &packed);
    struct reader reader = message_reader(&(struct message){.body = packed});
    assert_int_equal(tree_unpack(copy, &reader), 0);
    for (int slot = 1; slot < COUNT; slot++) {
        assert_int_equal(tree_next_hop(copy, slot, 0),
                         tree_next_hop(tree, slot, 0));
        assert_int_equal(tree_first_on_host(copy, slot), slot % HOSTS);
    }
    buf_release(&packed);
    tree_destroy(copy);
    tree_destroy(tree);
}

/* Add SLOT as slot 0 does, which has room for *PROXIES_LEFT more proxies. */
static int tree_place(struct tree *tree, int slot, int first, int *proxies_left)
{
    if (*proxies_left == 0 || tree_has_room_at_root(tree, slot, first))
        return tree_add(tree, slot, first);
    --*proxies_left;
    return tree_add_proxy(tree, slot, first);
}

/* Slots arrive from random hosts, of which there are from one to nearly as many
 * as slots. */
static void a_tree_of_hosts_gets_its_proxies_from_the_early_slots(void **state)
{
    enum { COUNT = 200 };

    for (unsigned hosts = 1, seed = 1; hosts < COUNT; hosts++) {
        struct tree *tree = tree_create(COUNT, true);
        int left = tree_proxy_count(tree);
        int firsts[COUNT] = {0}; /* by host */
        int children[COUNT] = {0};
        bool is_proxy[COUNT] = {0};

        for (int slot = 1; slot < COUNT; slot++) {
            unsigned host = (unsigned)rand_r(&seed) % hosts;
            int first = host == 0 || firsts[host] ? firsts[host] : slot;
            int had = left;
            int parent = tree_place(tree, slot, first, &left);

            is_proxy[slot] = left < had;
            if (!is_proxy[slot])
                firsts[host] = first;
            assert_in_range(parent, 0, slot - 1);
            assert_false(is_proxy[parent]);
            assert_true(++children[parent] <= TREE_CHILDREN_MAX);
            assert_true(!is_proxy[slot] ||
                        tree_next_hop(tree, 0, slot) == parent);
            assert_true(first != slot ||
                        tree_first_on_host(tree, parent) == parent);
            assert_true(left == 0 || slot < tree_early_count(tree));
        }
        tree_destroy(tree);
    }
}

static void a_proxy_waits_for_a_parent_that_gets_its_broadcasts(void **state)
{
    struct tree *tree = tree_create(200, true);

    assert_int_equal(tree_add_proxy(tree, 9, 0), -1);
    assert_int_equal(tree_add(tree, 1, 0), 0);
    assert_int_equal(tree_add_proxy(tree, 8, 8), -1);
    assert_false(tree_contains(tree, 8));
    assert_int_equal(tree_add(tree, 2, 2), 0);
    assert_int_equal(tree_add_proxy(tree, 8, 8), 2);
    assert_int_equal(tree_add_proxy(tree, 9, 0), 1);
    tree_destroy(tree);
}

/* The proxies are one level deeper than slot 0's children, and childless. */
static void the_tree_is_as_shallow_and_narrow_as_its_size_allows(void **state)
{
    static const struct {
        int count, depth, radix, proxy_count;
    } cases[] = {{2, 1, 1, 0},    {17, 1, 16, 0},    {18, 2, 8, 0},
                 {127, 2, 11, 0}, {128, 2, 11, 11},  {273, 2, 16, 16},
                 {274, 3, 8, 8},  {8192, 4, 10, 10}, {65536, 4, 16, 16}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int count = cases[i].count;
        struct tree *tree = tree_create(count, false);
        int *children = xcalloc((size_t)count, sizeof(int));
        int *depths = xcalloc((size_t)count, sizeof(int));
        int left = tree_proxy_count(tree);

        assert_int_equal(left, cases[i].proxy_count);
        for (int slot = 1; slot < count; slot++) {
            int parent = tree_place(tree, slot, 0, &left);

            assert_true(++children[parent] <= TREE_CHILDREN_MAX);
            assert_true(left == 0 || slot < tree_early_count(tree));
            depths[slot] = depths[parent] + 1;
        }
        assert_int_equal(tree_is_flat(tree), cases[i].depth == 1);
        assert_int_equal(depths[count - 1], cases[i].depth);
        assert_int_equal(children[0], cases[i].radix);
        for (int child = 1; child <= cases[i].proxy_count; child++) {
            int proxy = cases[i].radix + child;

            assert_int_equal(tree_next_hop(tree, proxy, 0), child);
            assert_int_equal(children[proxy], 0);
        }
        free(depths);
        free(children);
        tree_destroy(tree);
    }
}

static int entry_describe_cb(const struct bundle_entry *entry, void *text)
{
    buf_printf(text, "%d:%d:%d:%s ", entry->slot, entry->round,
               entry->message->kind, buf_text(&entry->message->body));
    return 0;
}

static void a_bundle_keeps_its_order_and_folds_repeats(void **state)
{
    enum { COUNT = 100, REPEAT_SIZE = 8 };
    struct message packed = {.lane = LANE_BULK};
    struct bundle bundle = {0};
    struct buf expected = {0};
    struct buf text = {0};

    for (int slot = 1; slot < COUNT; slot++) {
        const struct bundle_entry entry = {
            slot, slot == 50 ? -1 : 3,
            message_create(CHANNEL_JOB, slot % 2, LANE_BULK)};
        size_t length = bundle.body.length;

        buf_printf(&entry.message->body, slot == 70 ? "odd" : "the usual");
        bundle_add(&bundle, &entry);
        assert_int_equal(bundle.body.length - length == REPEAT_SIZE,
                         slot > 2 && slot != 50 && slot != 70);
        entry_describe_cb(&entry, &expected);
        message_unref(entry.message);
    }
    packed.body = bundle_take(&bundle);
    assert_int_equal(bundle_unpack(&packed, COUNT, entry_describe_cb, &text),
                     0);
    assert_string_equal(text.data, expected.data);
    assert_int_equal(
        bundle_unpack(&packed, COUNT - 1, entry_describe_cb, &text), -1);
    packed.body.length--;
    assert_int_equal(bundle_unpack(&packed, COUNT, entry_describe_cb, &text),
                     -1);
    buf_release(&packed.body);
    buf_release(&expected);
    buf_release(&text);
}

static int proxy_choose(const struct buf *list, const char *tag, int slot)
{
    struct contact contact = {0};
    int proxy = contact_proxy_choose(list, tag, slot, &contact);

    assert_true(proxy == 0 || contact.port == 9000 + proxy);
    contact_release(&contact);
    return proxy;
}

static void slots_share_the_proxies_of_a_whole_and_current_list(void **state)
{
    struct buf list = {0};

    assert_int_equal(proxy_choose(&list, "ab12", 200), 0);
    contact_proxy_format("ab12", 17, "net 9017 10.0.0.1", &list);
    contact_proxy_format("ab12", 5, "net 9005 10.0.0.25", &list);
    assert_int_equal(proxy_choose(&list, "ab12", 200), 17);
    assert_int_equal(proxy_choose(&list, "ab12", 201), 5);
    assert_int_equal(proxy_choose(&list, "cd34", 201), 0);
    for (int slot = 0; slot < 10000; slot++)
        assert_int_equal(contact_proxy_is_listed(list.data, slot),
                         slot == 5 || slot == 17);
    list.data[list.length -= 2] = '\0';
    assert_int_equal(proxy_choose(&list, "ab12", 201), 0);
    buf_release(&list);
}

static void a_truncated_contact_record_is_rejected(void **state)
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
    struct reader wire = reader_of(bytes, length);
    struct frame_decoder decoder = {0};
    struct message *whole = NULL;
    enum frame_result result = FRAME_TAKEN;

    while (result == FRAME_TAKEN) {
        result = wire_take_frame(&wire, &decoder, SIZE_MAX, &whole, error);
        assert_null(whole);
    }
    frame_decoder_release(&decoder);
    return result;
}

static void a_frame_with_a_bad_size_or_version_is_rejected(void **state)
{
    const char huge[FRAME_HEADER_SIZE] = {MESH_VERSION, [12] = 1};
    struct error error;

    assert_int_equal(decode(huge, sizeof(huge), &error), FRAME_MALFORMED);
    assert_int_equal(decode("\x7f", 1, &error), FRAME_OTHER_VERSION);
    assert_contains(error.text, "and 127; use the same release");
}

static struct message *make_message(int kind, enum lane lane, size_t size)
{
    struct message *message = message_create(CHANNEL_JOB, kind, lane);

    for (size_t i = 0; i < size; i += 4)
        buf_pack_int(&message->body, (int)i);
    return message;
}

static void a_frame_must_continue_its_message(void **state)
{
    struct message *message = make_message(1, LANE_BULK, 4 * FRAME_BODY_MAX);
    struct buf wire = {0};
    struct error error;

    wire_append_frame(&wire, message, 0, 0);
    assert_int_equal(decode(wire.data, wire.length, &error), FRAME_INCOMPLETE);
    wire_append_frame(&wire, message, 0, 2 * FRAME_BODY_MAX);
    assert_int_equal(decode(wire.data, wire.length, &error), FRAME_MALFORMED);
    buf_release(&wire);
    message_unref(message);
}

/* Decode BULK, with an empty urgent message after each of its frames. */
static void assert_decodes(const struct message *bulk, size_t step)
{
    struct frame_decoder decoder = {0};
    struct message *whole = NULL;
    struct buf bytes = {0};
    struct error error;
    int counts[LANE_COUNT] = {0};
    int frame_count = 0;

    for (size_t at = 0; at < bulk->body.length; frame_count++) {
        at = wire_append_frame(&bytes, bulk, 0, at);
        wire_append_frame(&bytes, &(struct message){0}, 0, 0);
    }
    for (struct reader wire = reader_of(bytes.data, bytes.length); wire.left;) {
        assert_int_equal(wire_take_frame(&wire, &decoder, step, &whole, &error),
                         FRAME_TAKEN);
        if (whole && counts[whole->lane]++ == 0 && whole->lane == LANE_BULK) {
            assert_int_equal(whole->body.length, bulk->body.length);
            assert_memory_equal(whole->body.data, bulk->body.data,
                                bulk->body.length + 1);
        }
        message_unref(whole);
    }
    assert_int_equal(counts[LANE_BULK], 1);
    assert_int_equal(counts[LANE_URGENT], frame_count);
    buf_release(&bytes);
}

static void frames_decode_however_the_stream_is_cut(void **state)
{
    const size_t sizes[] = {4, FRAME_BODY_MAX, FRAME_BODY_MAX + 4, 3 << 20};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct message *bulk = make_message(1, LANE_BULK, sizes[i]);

        assert_decodes(bulk, 7);
        assert_decodes(bulk, SIZE_MAX);
        message_unref(bulk);
    }
}

/* The two ends of one connection, and a log of their events. */
enum { CHUNK_COUNT = 16 };

struct link_pair {
    struct event_base *loop;
    struct link *links[2];
    struct message *bulk;
    struct buf events;
    int chunk_count; /* received */
};

static void established_cb(struct link *link, void *arg)
{
    struct link_pair *pair = arg;
    struct message *urgent = make_message(2, LANE_URGENT, 4);
    struct message *chunk = make_message(3, LANE_FILES, 256 << 10);

    if (link == pair->links[0]) {
        for (int i = 0; i < CHUNK_COUNT; i++)
            link_send(link, chunk, 0);
        link_send(link, pair->bulk, 0);
        link_send(link, urgent, 0);
    }
    message_unref(chunk);
    message_unref(urgent);
}

static void received_cb(struct link *link, struct message *message, void *arg)
{
    struct link_pair *pair = arg;

    if (message->lane == LANE_URGENT) {
        buf_printf(&pair->events, "urgent ");
    } else if (message->lane == LANE_BULK) {
        buf_printf(&pair->events, "bulk ");
        assert_int_equal(message->body.length, pair->bulk->body.length);
        assert_memory_equal(message->body.data, pair->bulk->body.data,
                            message->body.length);
    } else if (++pair->chunk_count == CHUNK_COUNT) {
        buf_printf(&pair->events, "files");
        event_base_loopbreak(pair->loop);
    }
}

static void ended_cb(struct link *link, enum link_end end, const char *reason,
                     void *arg)
{
    struct link_pair *pair = arg;

    buf_printf(&pair->events, "refused");
    event_base_loopbreak(pair->loop);
}

/* Connect to slot 3 with SECRET, expecting the peer to be slot TARGET_SLOT.
 * Returns the resulting events as text. */
static char *connect_and_send(const char *secret, int target_slot)
{
    static const struct link_ops ops = {.established = established_cb,
                                        .received = received_cb,
                                        .ended = ended_cb};
    struct link_pair pair = {event_base_new(),
                             .bulk = make_message(1, LANE_BULK, 4 << 20)};
    struct sockaddr_storage address = {.ss_family = AF_UNIX};
    socklen_t size = sizeof(address);
    struct error error;
    struct tls *tls[2] = {tls_create(1, &error), tls_create(3, &error)};
    int listen_fd = socket(AF_UNIX, SOCK_STREAM, 0);

    assert_int_equal(
        bind(listen_fd, (struct sockaddr *)&address, sizeof(sa_family_t)), 0);
    listen(listen_fd, 1);
    getsockname(listen_fd, (struct sockaddr *)&address, &size);
    tls_set_secret(tls[0], secret);
    tls_set_secret(tls[1], SECRET);
    pair.links[0] =
        link_connect(pair.loop, tls[0], target_slot, &address, size);
    pair.links[1] = link_accept(pair.loop, tls[1],
                                accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK));
    link_set_owner(pair.links[0], &ops, &pair);
    link_set_owner(pair.links[1], &ops, &pair);
    event_base_dispatch(pair.loop);
    link_destroy(pair.links[0]);
    link_destroy(pair.links[1]);
    event_base_loop(pair.loop, EVLOOP_NONBLOCK);
    event_base_free(pair.loop);
    tls_destroy(tls[0]);
    tls_destroy(tls[1]);
    message_unref(pair.bulk);
    close(listen_fd);
    return buf_take(&pair.events);
}

static void each_lane_overtakes_the_slower_ones(void **state)
{
    assert_string_and_free(connect_and_send(SECRET, 3), "urgent bulk files");
}

static void a_wrong_key_or_slot_is_refused(void **state)
{
    char wrong[] = SECRET;

    wrong[CONTACT_RECORD_SECRET_DIGITS - 1] = '0';
    assert_string_and_free(connect_and_send(wrong, 3), "refused");
    assert_string_and_free(connect_and_send(SECRET, 4), "refused");
}

UNIT_MAIN(TEST(the_tree_routes_all_pairs_within_its_fanout),
          TEST(a_tree_of_hosts_enters_each_host_once),
          TEST(the_tree_is_as_shallow_and_narrow_as_its_size_allows),
          TEST(a_bundle_keeps_its_order_and_folds_repeats),
          TEST(a_tree_of_hosts_gets_its_proxies_from_the_early_slots),
          TEST(a_proxy_waits_for_a_parent_that_gets_its_broadcasts),
          TEST(slots_share_the_proxies_of_a_whole_and_current_list),
          TEST(a_truncated_contact_record_is_rejected),
          TEST(a_frame_with_a_bad_size_or_version_is_rejected),
          TEST(a_frame_must_continue_its_message),
          TEST(frames_decode_however_the_stream_is_cut),
          TEST(each_lane_overtakes_the_slower_ones),
          TEST(a_wrong_key_or_slot_is_refused))
