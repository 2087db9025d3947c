/* The parts of --status that do no I/O: the end of the output, which ranks are
 * odd, how they are folded, and half-written requests and answers. */
#include <stdlib.h>
#include <string.h>

#include "batch/query.h"
#include "io/output_tail.h"
#include "job/leader/job_status.h"
#include "unit.h"

enum { MIB = 1 << 20 };

/* Return a job in which every rank computes, with four ranks in each slot. */
static struct job_status job_create(int rank_count)
{
    struct job_status status = {
        .phase = "running",
        .seconds = 3723,
        .slot_count = rank_count / 4,
        .slots = xcalloc((size_t)rank_count / 4, sizeof(struct status_slot)),
        .ranks = xcalloc((size_t)rank_count, sizeof(struct status_rank)),
        .rank_count = (size_t)rank_count,
    };

    for (int rank = 0; rank < rank_count; rank++) {
        status.slots[rank / 4].host = rank < rank_count / 2 ? "n1" : "n2";
        status.ranks[rank] =
            (struct status_rank){.sample = {.rank = rank,
                                            .pid = 1000 + rank,
                                            .activity = ACTIVITY_COMPUTING,
                                            .cpu_milliseconds = 61000,
                                            .memory_bytes = 100LL * MIB},
                                 .slot = rank / 4};
    }
    return status;
}

/* Return the text with single blanks, and release STATUS. */
static char *job_print(struct job_status *status)
{
    size_t length = 0;

    job_status_judge(status);
    char *text = job_status_as_text(status);
    for (const char *letter = text; *letter; letter++) {
        if (*letter != ' ' || letter[1] != ' ')
            text[length++] = *letter;
    }
    text[length] = '\0';
    job_status_release(status);
    return text;
}

static void odd_ranks_come_first_and_the_rest_fold(void **state)
{
    struct job_status status = job_create(10000);

    status.ranks[2].sample.activity = ACTIVITY_IDLE;
    status.ranks[7].sample.cpu_milliseconds = 3600000;
    status.ranks[8].sample.memory_bytes = 2048LL * MIB;
    status.ranks[9000].sample.activity = ACTIVITY_STOPPED;
    status.ranks[9001].oddities = 1U << ODD_AWAITED;
    status.slots[5].memory_limit = 420LL * MIB;
    status.slots[5].memory_bytes = 400LL * MIB;
    status.slots[6].memory_limit = 500LL * MIB;
    status.slots[6].memory_bytes = 400LL * MIB;
    strv_append(&status.output, "step\t7\x1b[2J");
    char *text = job_print(&status);
    assert_string_equal(
        text,
        "running: 10000 ranks in 2500 slots, started 1:02:03 ago\n"
        "slot 5 on n1 uses 400 MiB of its 420 MiB of memory\n\n"
        " RANKS SLOTS HOSTS PID STATE CPU TIME MEMORY NOTE\n"
        " 9000 2250 n2 10000 stopped 1:01 100 MiB stopped by a signal or a "
        "debugger\n"
        " 9001 2250 n2 10001 computing 1:01 100 MiB a fence waits for it\n"
        " 20 5 n1 1020 computing 1:01 100 MiB near its slot's memory limit\n"
        " 21 5 n1 1021 computing 1:01 100 MiB near its slot's memory limit\n"
        " 22 5 n1 1022 computing 1:01 100 MiB near its slot's memory limit\n"
        " 23 5 n1 1023 computing 1:01 100 MiB near its slot's memory limit\n"
        " 2 0 n1 1002 idle 1:01 100 MiB idle while others compute\n"
        " 8 2 n1 1008 computing 1:01 2.0 GiB has far more memory than others\n"
        " 0-1,3-7,9-19,24-8999,9002-9999 0-4,6-2499 n1,n2 - computing 1:01 to "
        "1:00:00 100 MiB\n\n"
        "last output:\n step 7\\x1b[2J\n");
    free(text);
}

static void a_lone_computing_rank_is_the_odd_one(void **state)
{
    struct job_status status = job_create(8);

    for (int rank = 1; rank < 8; rank++)
        status.ranks[rank].sample.activity = ACTIVITY_IDLE;
    char *text = job_print(&status);
    assert_contains(text, "computes while others are idle\n"
                          " 1-7 0-1 n1,n2 - idle 1:01 100 MiB\n");
    free(text);
}

static void the_text_stays_short_however_ranks_differ(void **state)
{
    struct job_status status = job_create(100000);
    unsigned seed = 1;

    for (size_t i = 0; i < status.rank_count; i++) {
        status.ranks[i].sample.activity =
            (enum rank_activity)(rand_r(&seed) % ACTIVITY_COUNT);
        if (status.ranks[i].sample.activity == ACTIVITY_EXITED)
            status.ranks[i].sample.wait_status = rand_r(&seed) % 256 << 8;
        status.slots[i / 4].is_silent = rand_r(&seed) % 2;
    }
    char *text = job_print(&status);
    assert_in_range(strlen(text), 1, 16384);
    assert_contains(text, "more ranks, which --json lists");
    assert_contains(text, "these slots did not answer either");
    free(text);
}

static void expect_tail(const struct output_tail *tail, const char *expected)
{
    struct strv lines = {0};

    output_tail_list(tail, &lines);
    assert_string_and_free(strv_join(&lines), expected);
    strv_release(&lines);
}

static void the_tail_shows_lines_as_a_terminal_would(void **state)
{
    static const char text[] = "dos\r\n\n10%\r20%\r\n  \na\0b\nprompt: ";
    struct output_tail tail = {0};

    expect_tail(&tail, "");
    output_tail_put(&tail, text, sizeof(text) - 1);
    expect_tail(&tail, "dos,20%,a?b,prompt:");
}

static void the_tail_is_the_same_however_the_output_is_cut(void **state)
{
    struct buf text = {0};
    unsigned seed = 1;

    for (int line = 0; line < 5000; line++)
        buf_printf(&text, "%d\n", line);
    for (int round = 0; round < 200; round++) {
        struct output_tail tail = {0};

        for (size_t at = 0, size = 0; at < text.length; at += size) {
            size = (size_t)(rand_r(&seed) % (2 << round % 14));
            size = size < text.length - at ? size : text.length - at;
            output_tail_put(&tail, text.data + at, size);
        }
        expect_tail(&tail, "4990,4991,4992,4993,4994,4995,4996,4997,4998,4999");
    }
    buf_release(&text);
}

static void half_written_queries_are_not_taken(void **state)
{
    struct query_request request = {"00112233445566ff", QUERY_STACKS, false};
    struct query_answer sent = {0};
    struct buf asked = {0};
    struct buf answered = {0};

    buf_printf(&sent.text, "two\nlines\n");
    query_request_pack(&request, &asked);
    query_answer_pack(&sent, request.id, &answered);
    for (size_t length = 0; length <= answered.length; length++) {
        char *start = xstrndup(asked.data, length);
        struct query_answer answer = {0};
        struct query_request read;
        struct buf part = {0};

        buf_append(&part, answered.data, length);
        assert_int_equal(query_request_unpack(start, &read),
                         length >= asked.length);
        assert_false(query_answer_unpack(&part, "ff00112233445566", &answer));
        assert_int_equal(query_answer_unpack(&part, request.id, &answer),
                         length == answered.length);
        buf_release(&answer.text);
        buf_release(&part);
        free(start);
    }
    assert_false(
        query_request_unpack("../../../../../x status text\n", &request));
    buf_release(&answered);
    buf_release(&asked);
    buf_release(&sent.text);
}

UNIT_MAIN(cmocka_unit_test(odd_ranks_come_first_and_the_rest_fold),
          cmocka_unit_test(a_lone_computing_rank_is_the_odd_one),
          cmocka_unit_test(the_text_stays_short_however_ranks_differ),
          cmocka_unit_test(the_tail_shows_lines_as_a_terminal_would),
          cmocka_unit_test(the_tail_is_the_same_however_the_output_is_cut),
          cmocka_unit_test(half_written_queries_are_not_taken))
