/* Tests of src/plan: the mapping of ranks to slots and islands, the PMI process
 * mapping, and the findings. */
#include "plan/plan.h"

#include "base/strv.h"
#include "base/text.h"
#include "plan/locality.h"
#include "pmi/pmi_wire.h"
#include "unit.h"

enum { SLOTS = 400 };

struct pool {
    struct inventory slots[SLOTS];
    struct strv words;
    struct error error;
};

/* LAYOUT has one word "HOST:CPUS" for each batch slot. */
static struct plan *make_plan(struct pool *pool, const char *layout,
                              struct plan_request request)
{
    *pool = (struct pool){0};
    strv_split(&pool->words, layout, " :");
    for (size_t i = 0; i < pool->words.count / 2; i++) {
        pool->slots[i] = (struct inventory){.host = pool->words.items[2 * i],
                                            .host_cpus = 64,
                                            .cpus_are_granted = true};
        text_to_int(pool->words.items[2 * i + 1], 1, 999, &pool->slots[i].cpus);
    }
    return plan_create(&request, pool->slots, (int)pool->words.count / 2,
                       &pool->error);
}

static void pool_release(struct pool *pool, struct plan *plan)
{
    plan_destroy(plan);
    strv_release(&pool->words);
}

/* EXPECTED is each rank's slot number or, if planning must fail, a part of the
 * error message. */
static void check_map(const char *layout, struct plan_request request,
                      const char *expected)
{
    struct pool pool;
    struct buf slots = {0};
    struct plan *plan = make_plan(&pool, layout, request);

    for (int rank = 0; plan && rank < plan->rank_count; rank++)
        buf_printf(&slots, "%d", plan->ranks[rank].slot);
    if (plan) {
        assert_string_equal(slots.data, expected);
    } else {
        char *message = error_describe(&pool.error);

        assert_contains(message, expected);
        free(message);
    }
    buf_release(&slots);
    pool_release(&pool, plan);
}

#define REQUEST(...) ((struct plan_request){.counts = {__VA_ARGS__}})

static void ranks_are_numbered_by_host_or_by_slot(void **state)
{
    check_map("b:1 a:2 b:2 a:1", REQUEST(0), "022113");
    check_map("b:1 a:2 b:2 a:1", (struct plan_request){.order = RANK_BY_SLOT},
              "011223");
}

static void ranks_spread_by_slot_size(void **state)
{
    check_map("a:4 b:4 c:4", REQUEST(.ranks = 2), "01");
    check_map("a:1 b:8", REQUEST(.ranks = 1), "0");
    check_map("a:2 b:6", REQUEST(.ranks = 4), "0111");
    check_map("a:4 b:1 c:4", REQUEST(.cpus_per_rank = 2), "0022");
    check_map("a:4 b:4 c:4", REQUEST(.ranks = 3, .ranks_per_slot = 2), "001");
    check_map("a:1 b:1", REQUEST(.ranks = 4, .oversubscribe = true), "0011");
}

static void a_request_that_does_not_fit_is_refused_with_a_hint(void **state)
{
    check_map("a:1 b:2", REQUEST(.ranks = 4),
              "room for 3 ranks of 1 CPU; lower -n");
    check_map("a:2 b:1", REQUEST(.ranks_per_slot = 2),
              "slot 1 on b has 1 CPU, too few for 2 ranks");
    check_map("a:1 b:4", REQUEST(.cpus_per_rank = 2),
              "slot 0 on a has 1 CPU, too few for 1 rank of 2");
    check_map("a:4 b:4", REQUEST(.ranks = 5, .ranks_per_slot = 2),
              "more than --per-slot 2");
    check_map("a:1", REQUEST(.ranks = 20000, .oversubscribe = true),
              "the limit is 16384");
}

static void check_properties(const struct plan *plan, int ranks, int cpus)
{
    assert_int_equal(plan->rank_count, ranks);
    assert_int_equal(plan->ranks[0].slot, 0);
    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];

        assert_true(slot->rank_count * slot->cpus_per_rank <=
                    slot->inventory->cpus);
        assert_true(abs(slot->rank_count * cpus -
                        ranks * slot->inventory->cpus) < cpus);
        for (int j = 0; j < slot->rank_count; j++)
            assert_int_equal(plan->ranks[slot->ranks[j]].slot, i);
    }
    for (int i = 0; i < plan->island_count; i++) {
        char *name = plan_name_island(plan, i);

        for (int j = 0; j < i; j++) {
            char *other = plan_name_island(plan, j);

            assert_string_not_equal(name, other);
            free(other);
        }
        free(name);
    }
}

static void random_allocations_get_ranks_in_proportion_to_cpus(void **state)
{
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        struct buf layout = {0};
        struct pool pool;
        int cpus = 0;

        for (int i = 0; i <= round % 12; i++) {
            int size = 1 + rand_r(&seed) % 16;

            buf_printf(&layout, "n%d:%d ", rand_r(&seed) % 4, size);
            cpus += size;
        }
        int ranks = 1 + rand_r(&seed) % cpus;
        struct plan *plan =
            make_plan(&pool, layout.data, REQUEST(.ranks = ranks));
        check_properties(plan, ranks, cpus);
        pool_release(&pool, plan);
        buf_release(&layout);
    }
}

/* Return the plan that the agent of slot OWN makes from the leader's messages.
 */
static struct plan *agent_make_plan(const struct pool *pool, int count, int own,
                                    const struct rank_map *rank_map,
                                    struct inventory_runs *runs)
{
    struct rank_map copy = {0};
    struct buf wire = {0};

    inventory_runs_pack(pool->slots, count, &wire);
    rank_map_pack(rank_map, count, &wire);
    struct reader reader = reader_of(wire.data, wire.length);
    inventory_runs_unpack(runs, count, &reader);
    rank_map_unpack(&copy, count, &reader);
    assert_true(reader_finished(&reader));
    assert_memory_equal(copy.others, rank_map->others,
                        (size_t)count * sizeof(int));
    inventory_runs_set_details(runs, own, &pool->slots[own]);
    struct plan *plan = plan_create_from_runs(runs, 0, &copy);
    rank_map_release(&copy);
    buf_release(&wire);
    return plan;
}

static void check_same_plan(const struct plan *plan, const struct plan *copy)
{
    assert_int_equal(copy->rank_count, plan->rank_count);
    assert_memory_equal(copy->ranks, plan->ranks,
                        (size_t)plan->rank_count * sizeof(*plan->ranks));
    for (int i = 0; i < plan->slot_count; i++) {
        const struct plan_slot *slot = &plan->slots[i];

        assert_string_equal(copy->slots[i].inventory->host,
                            slot->inventory->host);
        assert_int_equal(copy->slots[i].inventory->cpus, slot->inventory->cpus);
        assert_int_equal(copy->slots[i].island, slot->island);
        assert_int_equal(copy->slots[i].first_host_rank, slot->first_host_rank);
    }
}

static void an_agent_makes_the_leaders_plan_from_runs(void **state)
{
    enum { COUNT = 40 };
    static char text[] = "text";
    unsigned seed = 19;

    for (int round = 0; round < 200; round++) {
        struct plan_request request = {.counts.ranks = 1 + round % COUNT,
                                       .order = (enum rank_order)(round % 2)};
        int own = rand_r(&seed) % COUNT;
        struct inventory_runs runs = {0};
        struct rank_map rank_map = {0};
        struct buf layout = {0};
        struct pool pool;

        for (int slot = 0, kind = 0; slot < COUNT; slot++) {
            kind = rand_r(&seed) % 8 ? kind : rand_r(&seed) % 6;
            buf_printf(&layout, "n%d:%d ", kind / 2, 1 + kind % 2);
        }
        plan_destroy(make_plan(&pool, layout.data, request));
        for (int slot = 0; slot < COUNT; slot++)
            pool.slots[slot].command = pool.slots[slot].directory =
                pool.slots[slot].sandbox = text;
        plan_map_ranks(&request, pool.slots, COUNT, &rank_map, &pool.error);
        rank_map.others[rand_r(&seed) % COUNT] = round % 3;
        struct plan *plan =
            plan_create_from_map(pool.slots, COUNT, 0, &rank_map);
        struct plan *copy =
            agent_make_plan(&pool, COUNT, own, &rank_map, &runs);
        check_same_plan(plan, copy);
        for (int slot = 0; slot < COUNT; slot++)
            assert_string_equal(inventory_runs_get(&runs, slot)->sandbox,
                                slot == 0 || slot == own ? text : "");
        assert_true(runs.count < COUNT / 2);
        plan_destroy(copy);
        inventory_runs_release(&runs);
        rank_map_release(&rank_map);
        buf_release(&layout);
        pool_release(&pool, plan);
    }
}

static void island_names_are_unique_without_their_domain(void **state)
{
    struct pool pool;
    struct plan *plan = make_plan(&pool, "n1.a:1 n1.b:1", REQUEST(0));

    assert_string_and_free(plan_name_island(plan, 0), "n1.a");
    assert_string_and_free(plan_name_island(plan, 1), "n1-slot1");
    pool_release(&pool, plan);
}

static void a_long_pmi_mapping_falls_back_to_one_rank_per_node(void **state)
{
    struct buf irregular = {0};
    struct pool pool;
    struct plan *plan = make_plan(&pool, "a:2 b:2 c:1", REQUEST(0));

    assert_string_and_free(pmi_process_mapping(plan),
                           "(vector,(0,2,2),(2,1,1))");
    pool_release(&pool, plan);
    for (int i = 0; i < SLOTS; i++)
        buf_printf(&irregular, "a:%d ", 1 + i % 2);
    plan = make_plan(&pool, irregular.data, REQUEST(0));
    assert_string_and_free(pmi_process_mapping(plan), "(vector,(0,600,1))");
    pool_release(&pool, plan);
    buf_release(&irregular);
}

/* Each further slot adds a block to the mapping.  MPICH reads the mapping into
 * a buffer of the announced size, from a line of at most 1,023 bytes. */
static void every_pmi_mapping_fits_an_old_mpich(void **state)
{
    struct buf slots = {0};
    size_t longest = 0;

    for (int i = 0; i < 120; i++) {
        struct pool pool;

        buf_printf(&slots, "a:%d ", 1 + i % 2);
        struct plan *plan = make_plan(&pool, slots.data, REQUEST(0));
        char *mapping = pmi_process_mapping(plan);

        if (strlen(mapping) > longest)
            longest = strlen(mapping);
        free(mapping);
        pool_release(&pool, plan);
    }
    assert_in_range(longest, 856, 865);
    buf_release(&slots);
}

/* The shared-memory probe of slot 0 succeeded from slots 2 and 3, and failed
 * from slot 4. */
static struct plan *make_plan_with_client_slots(struct pool *pool,
                                                enum rank_order order)
{
    plan_destroy(make_plan(pool, "a:1 b:2 a:2 a:1 a:1", REQUEST(0)));
    pool->slots[1].server = 1;
    pool->slots[2].shm_access = SHM_ACCESS_DIRECT;
    pool->slots[3].shm_access = SHM_ACCESS_THROUGH_PROC;
    return plan_create(&(struct plan_request){.order = order}, pool->slots, 5,
                       &pool->error);
}

static void slots_that_pass_the_probe_form_one_island(void **state)
{
    struct pool pool;
    struct plan *plan = make_plan_with_client_slots(&pool, RANK_BY_SLOT);

    assert_int_equal(plan->island_count, 3);
    assert_int_equal(plan->islands[0].rank_count, 4);
    assert_int_equal(plan->islands[0].shm_access, SHM_ACCESS_THROUGH_PROC);
    assert_int_equal(plan->ranks[5].island_rank, 3);
    assert_int_equal(plan_server_of(plan, 5), 0);
    assert_string_and_free(plan_name_island(plan, 2), "a-slot4");
    assert_string_and_free(pmi_process_mapping(plan),
                           "(vector,(0,1,1),(1,1,2),(0,1,2),(2,2,1))");
    pool_release(&pool, plan);
}

static void a_failed_probe_limits_ucx_only_on_that_kernel(void **state)
{
    struct ns_ids namespaces[5] = {[1] = {.boot = "other"}};
    struct pool pool;
    struct plan *plan = make_plan_with_client_slots(&pool, RANK_BY_HOST);
    struct locality *locality = locality_create(pool.slots, namespaces, 5);
    enum ucx_shm_limit *limits =
        locality_find_ucx_shm_limits(locality, namespaces, plan);
    struct findings findings = {0};

    locality_check(locality, namespaces, plan, false, &findings);
    struct error notice = findings_summarize(&findings, CHECK_ISLANDS);
    assert_int_equal(limits[0], UCX_SHM_LIMIT_SHARED_MEMORY);
    assert_int_equal(limits[1], UCX_SHM_LIMIT_NONE);
    assert_contains(notice.text, "on a: the job's slots cannot share memory");
    findings_release(&findings);

    free(limits);
    free(locality);
    pool_release(&pool, plan);
}

static void only_slots_with_one_host_kernel_and_user_are_probed(void **state)
{
    static const int servers[] = {0, 1, 2, 3, 1, 0};
    const struct ns_ids namespaces[] = {
        {.user = "2"}, {.user = "1"}, {.user = "1", .boot = "other"},
        {.user = "1"}, {.user = "1"}, {.user = "2"}};
    struct pool pool;
    struct plan *plan = make_plan(&pool, "a:1 a:1 a:1 b:1 a:1 a:1", REQUEST(0));
    struct locality *locality =
        locality_create(pool.slots, namespaces, plan->slot_count);

    for (int i = 0; i < plan->slot_count; i++)
        assert_int_equal(locality[i].server, servers[i]);
    assert_int_equal(locality[4].host, 0);
    assert_int_equal(locality[3].kernel, 0);
    assert_int_equal(locality[2].host, 2);
    free(locality);
    pool_release(&pool, plan);
}

static void a_semicolon_in_a_cause_does_not_start_the_hint(void **state)
{
    struct findings findings = {0};
    struct error error;

    error_set(&error, "cannot find the program 'a; b'");
    error_set_hint(&error, "check PATH");
    error_reword(&error, "slot 1: %s", error.text);
    findings_add_error(&findings, (struct finding_key){.host = "n1"}, &error);
    assert_string_equal(findings.items[0].text,
                        "slot 1: cannot find the program 'a; b'");
    assert_string_equal(findings.items[0].hint, "check PATH");
    findings_release(&findings);
}

UNIT_MAIN(TEST(a_semicolon_in_a_cause_does_not_start_the_hint),
          TEST(slots_that_pass_the_probe_form_one_island),
          TEST(a_failed_probe_limits_ucx_only_on_that_kernel),
          TEST(only_slots_with_one_host_kernel_and_user_are_probed),
          TEST(ranks_are_numbered_by_host_or_by_slot),
          TEST(ranks_spread_by_slot_size),
          TEST(a_request_that_does_not_fit_is_refused_with_a_hint),
          TEST(an_agent_makes_the_leaders_plan_from_runs),
          TEST(random_allocations_get_ranks_in_proportion_to_cpus),
          TEST(island_names_are_unique_without_their_domain),
          TEST(a_long_pmi_mapping_falls_back_to_one_rank_per_node),
          TEST(every_pmi_mapping_fits_an_old_mpich))
