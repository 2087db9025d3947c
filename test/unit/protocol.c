/* Tests of the wire format between launchers. */
#include <event2/buffer.h>
#include <stdio.h>

#include "../fuzz/sample_messages.h"
#include "exchange/rpc.h"
#include "mesh/frame.h"
#include "mesh/mesh_private.h"
#include "unit.h"

/* The frames of the sample messages, as launchers of this version send them.
 * Never change these bytes alone: raise MESH_VERSION, which is the first byte
 * of each frame, and then copy in what the failing test prints. */
/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const char *const golden_frames[] = {
    "080002000000000000000001000000ab000000050000008b000000057465787400000000"
    "0568696e7400000000020000000300000001000000020000000500000000000000060000"
    "00026200000000027500000000027000000000025500000000026e000000000100000000"
    "0000004d000000052f746d7000000000052f73686d00000000036e310000000004000000"
    "0200000001000000000000000461707000000000032f6400000000032f73000000000300"
    "00000000000000",
    "0801020100000000000000010000010600000003000000000000000000000002ffffffff"
    "000000010000000000000001000000023000000000010000000002700000000000000000"
    "000000000000000000000000000000000000000000000000400000000000000001000000"
    "04613a310000000000000000010000000565746830000000000931302e302e302e310000"
    "000018000000000000000000000001000000000000000100000000010000000300000002"
    "000000010000000100000000000000000000000000000001000000000000000000000000"
    "00000001000000020000000100000001000000010000000270000000000200000004613a"
    "3100000000026100000000026600000000030000000100000001",
    "0800020200000000000000010000000400000003",
    "08010203000000000000000100000052000000050000008b000000057465787400000000"
    "0568696e7400000000020000000300000001000000020000000500000000000000030000"
    "0001000000020000000100000004666978000000000466657700",
    "0800020400000000000000010000000400000004",
    "080002050000000000000001000000080000000400000006",
    "0800020600000000000000010000000400000004",
    "08010207000000000000000100000000",
    "08000208000000000000000100000032000000050000008b000000057465787400000000"
    "0568696e7400000000020000000300000001000000020000000500000000",
    "0800020900000000000000010000000400000004",
    "0800020a0000000000000001000000080000000800000001",
    "0800020b00000000000000010000000d00000001000000057465787400",
    "0800020c00000000000000010000000400000004",
    "0801020d00000000000000010000008c000000010000004d000000052f746d7000000000"
    "052f73686d00000000010000000000000001000000000000000200000000000000010000"
    "0003000000056574683000000023280000238c0000000100000000000000010000000000"
    "00ea600000000100000001000000042a2e6f000000000100000003696e00000000010000"
    "0004413d6200000000027700",
    "0801020e00000000000000010000002a0000232800000011747474747474747474747474"
    "7474747400000000010000000931302e302e302e3100",
    "0801020f0000000000000001000000bb0000000200000000000000010000000300000005"
    "6574683000000023280000238c000000010000000000000001000000000000ea60000000"
    "0100000001000000042a2e6f000000000100000003696e00000000056e616d6500000000"
    "257474747474747474747474747474747474747474747474747474747474747474747474"
    "7400000000036e3100000000040000000200000001000000000000000461707000000000"
    "032f6400000000032f7300000000030000000000000000",
    "080102100000000000000001000000db000000010000000565746830000000000931302e"
    "302e302e3100000000180000000000000000000000010000000300000000000000000000"
    "0000000000010000000931302e302e302e3200000023290000000100000002ffffffff00"
    "0000010000000200000003000000010000000230000000000100000004613a3100000000"
    "0100000004413d62000000000100000004776879000000000100000002ffffffff000000"
    "010000000200000003000000010000000230000000000100000004613a31000000000100"
    "000004413d6200000000010000000477687900",
    "080102110000000000000001000000960000000400000001000000020000000100000004"
    "413d62000000000277000000000100000000000000010000000200000001000000060000"
    "000000000000000000020000000300000001000000030000000500000001000000010000"
    "000461707000000000020000000100000004433d64000000000265000000000100000003"
    "6e310000000001000000046b3d7600000000032f7000",
    "0800021200000000000000010000000400000004",
    "0800021300000000000000010000000400000004",
    "0801021400000000000000010000000400000004",
    "080002150000000000000001000000080000000800000001",
    "080002160000000000000001000000080000000400000009",
    "0800021700000000000000010000001000000004000000050000000700000000",
    "0800021800000000000000010000000400000002",
    "080002190000000000000001000000080000000700000000",
    "0800010600000000000000010000000d0000000200000005676f6e6500",
    "0801010500000000000000010000001000000002000000020000000100000000",
    "0801090000000000000000010000001b0000000e0000000f800000000000000574657874"
    "00000000020001",
};

/* NOLINTEND(bugprone-suspicious-missing-comma) */

enum { FRAME_COUNT = JOB_KIND_COUNT + 3 };

/* The kinds of the other channels are private to their owners.  This message
 * pins what they share: the channels' and topics' numbers, and buf's encoding.
 */
static struct message *sample_of_encoding(void)
{
    struct message *message = message_create(CHANNEL_COUNT - 1, 0, LANE_BULK);

    buf_pack_int(&message->body, RPC_TOPIC_COUNT);
    buf_pack_int(&message->body, FAULT_KIND_COUNT);
    buf_pack_int(&message->body, RPC_UNSERVED);
    buf_pack_string(&message->body, "text");
    buf_pack_bytes(&message->body, "\0\1", 2);
    return message;
}

static struct message *sample_of_tree(void)
{
    struct message *message =
        message_create(CHANNEL_MESH, MESH_TOPOLOGY, LANE_BULK);
    struct tree *tree = tree_create(3);

    tree_add(tree, 2, 2);
    tree_add(tree, 1, 0);
    tree_pack(tree, &message->body);
    tree_destroy(tree);
    return message;
}

static struct message *sample_at(int index)
{
    if (index < JOB_KIND_COUNT)
        return sample_message_create((enum job_kind)index);
    if (index == JOB_KIND_COUNT)
        return mesh_loss_message(2, "gone");
    return index == JOB_KIND_COUNT + 1 ? sample_of_tree()
                                       : sample_of_encoding();
}

/* Return MESSAGE's frame in hex, which the caller frees.  This takes over the
 * reference to MESSAGE. */
static char *message_to_hex(struct message *message)
{
    struct evbuffer *wire = evbuffer_new();
    struct buf hex = {0};
    unsigned char byte = 0;

    assert_non_null(message);
    frame_encode(message, 1, 0, wire);
    while (evbuffer_remove(wire, &byte, 1) == 1)
        buf_printf(&hex, "%02x", byte);
    evbuffer_free(wire);
    message_unref(message);
    return hex.data;
}

static void the_format_changes_only_with_the_version(void **state)
{
    bool is_same = COUNT_OF(golden_frames) == FRAME_COUNT;
    struct buf table = {0};

    for (int i = 0; i < FRAME_COUNT; i++) {
        char *hex = message_to_hex(sample_at(i));

        is_same = is_same && strcmp(hex, golden_frames[i]) == 0;
        buf_printf(&table, "    \"%s\",\n", hex);
        free(hex);
    }
    if (!is_same &&
        strtol((char[]){golden_frames[0][0], golden_frames[0][1], 0}, NULL,
               16) == MESH_VERSION)
        printf("# The wire format has changed, so raise MESH_VERSION.\n");
    else if (!is_same)
        printf("# The golden frames of this version are:\n%s", table.data);
    buf_release(&table);
    assert_true(is_same);
}

static void every_kind_unpacks_to_what_was_packed(void **state)
{
    for (int kind = 0; kind < JOB_KIND_COUNT; kind++) {
        struct message *message = sample_at(kind);
        char *repacked = message_to_hex(sample_message_repack(message));

        assert_string_and_free(message_to_hex(message), repacked);
        free(repacked);
    }
}

static void a_message_of_another_length_is_malformed(void **state)
{
    for (int kind = 0; kind < JOB_KIND_COUNT; kind++) {
        struct message *message = sample_at(kind);
        size_t length = message->body.length;

        buf_append(&message->body, "", 1);
        assert_null(sample_message_repack(message));
        for (size_t cut = 0; cut < length; cut++) {
            message->body.length = cut;
            assert_null(sample_message_repack(message));
        }
        message_unref(message);
    }
}

UNIT_MAIN(TEST(the_format_changes_only_with_the_version),
          TEST(every_kind_unpacks_to_what_was_packed),
          TEST(a_message_of_another_length_is_malformed))
